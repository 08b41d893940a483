import { HARBOR_ANNOTATIONS } from '../../api/harbor-syntax.ts';
import { SECRET } from '../../api/resource-type.ts';
import { needsPerson } from '../../base/errors.ts';
import { withoutLineEnd } from '../../base/text.ts';
import { References } from '../../kube/cache/references.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import type { Assignment, SuppliedNeed } from '../../model/harbor/assignment.ts';
import { decodeData, type Secret } from '../../model/objects.ts';

/** Harbor allows 128 characters. A tenant's Secret may hold a megabyte, which we neither keep nor send. */
export const MAX_PASSWORD_LENGTH = 1024;

/** The passwords of supplied robots. Each is read from the namespace that uses it, and from no other. */
export class RobotSecrets {
  readonly #passwords: References<Secret, string | undefined>;

  constructor(runtime: Runtime, onChange: (namespace: string) => void) {
    const valueOf = ({ data }: Secret): string | undefined => {
      const { accessSecret = '' } = decodeData(data);
      return accessSecret.length > MAX_PASSWORD_LENGTH ? undefined : withoutLineEnd(accessSecret);
    };
    this.#passwords = new References(runtime, { type: SECRET, valueOf, onChange });
  }

  track(namespace: string, assignment: Assignment | undefined): void {
    const name =
      assignment?.is === 'served' && assignment.need?.is === 'supplied' ? assignment.need.secretName : undefined;
    this.#passwords.track(namespace, name === undefined ? [] : [{ namespace, name }]);
  }

  async passwordFor(namespace: string, { secretName: name }: SuppliedNeed): Promise<string> {
    const secret = await this.#passwords.read({ namespace, name });
    if (secret?.value) return secret.value;
    const cause = secret ? "its key accessSecret must be the robot's password" : 'it does not exist';
    throw needsPerson(
      `read Secret ${namespace}/${name}, which ${HARBOR_ANNOTATIONS.robotSecret} names`,
      cause,
      'NoRobotSecret',
    );
  }
}
