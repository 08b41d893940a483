import { NAMESPACE } from '../../api/resource-type.ts';
import type { Failure } from '../../api/status.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Queue } from '../../kube/controller/queue.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { REMINDER_MS } from '../../kube/status/events.ts';
import { isSupplied } from '../../model/harbor/keyring.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import type { HarborSource } from '../source.ts';
import { UNTRUSTED_PROJECT } from './project-trust.ts';
import { expiryWarning } from './supplied.ts';

/** The failures that a namespace's own people can fix, or have to know of. */
const TENANT_REASONS = new Set([
  'RobotRejected',
  'NoRobotSecret',
  'ProjectMissing',
  'RobotDisabled',
  UNTRUSTED_PROJECT,
]);

type NamespaceWarning = Pick<Failure, 'reason' | 'message'>;
type RobotErrorLookup = (server: string, namespace: string) => readonly NamespaceWarning[];

interface WarningParts {
  readonly runtime: Runtime;
  readonly source: HarborSource;
  readonly state: DeliveryState;
}

/** Adds the controller that records Warning Events in a namespace itself, where its own people can read them. */
export function startWarnings({ runtime, source, state }: WarningParts, errorsOf: RobotErrorLookup): Queue {
  return runtime.controller({
    name: 'harbor-warnings',
    kind: NAMESPACE.kind,
    concurrency: 4,
    namespaceOf: (name) => name,
    allKeys: () => state.namespaces.all().map(({ name }) => name),
    reconcile: async (name) => {
      const namespace = state.namespaces.get({ name });
      if (!namespace) return 'done';
      const warnings = warningsFor(namespace, source, errorsOf);
      const ref = { name, namespace: name, uid: namespace.uid };
      for (const { reason, message } of warnings)
        await runtime.events.recordOnce(NAMESPACE, ref, { type: 'Warning', reason, message });
      return warnings.length > 0 ? { againAfterMs: REMINDER_MS } : 'done';
    },
  });
}

function warningsFor(namespace: NamespaceView, source: HarborSource, errorsOf: RobotErrorLookup): NamespaceWarning[] {
  const assignment = source.assignmentOf(namespace);
  if (assignment.is !== 'served') return assignment.is === 'invalid' ? [assignment] : [];
  const server = assignment.server.metadata.name;
  const supplied = source.keyringOf({ server, namespace: namespace.name })?.logins.filter(isSupplied) ?? [];
  return [
    ...(assignment.mistake ? [assignment.mistake] : []),
    ...errorsOf(server, namespace.name).filter(({ reason }) => TENANT_REASONS.has(reason)),
    ...supplied
      .flatMap((login) => expiryWarning(login, Date.now()) ?? [])
      .map((message) => ({ reason: 'RobotExpiring', message })),
  ];
}
