import { App, Chart } from 'cdk8s';
import { describe, expect, test } from 'vitest';
import { Keyferry } from '../../constructs/index.ts';
import { consultHistory } from '../../operator/model/rescue-history.ts';
import { judgeRescue } from '../../operator/model/rescue.ts';
import { readFacts } from '../../operator/pods/rescue/facts.ts';
import { podControllerOf, stuckStatusOf } from '../support/operator/pods.ts';

const IMAGE = 'private.example/team/app:1';
const OWN_LIST = [{ name: 'own' }];

/** A pod that is older than its account's entry, after `change` has had its way with the facts. */
function judge(change = () => {}, kind = 'ReplicaSet') {
  const controller = podControllerOf(kind, { namespace: 'shop', name: 'web' }, IMAGE);
  Object.assign(controller.metadata, { uid: 'of-web', generation: 1 });
  controller.status = { observedGeneration: 1, currentRevision: 'one', updateRevision: 'one' };
  const owner = { apiVersion: controller.apiVersion, kind, name: 'web', uid: 'of-web', controller: true };
  const { metadata, spec } = structuredClone(controller.spec.template);
  const labels = { ...metadata.labels, 'controller-revision-hash': 'one' };
  const pod = { metadata: { name: 'web-1', labels, ownerReferences: [owner] }, spec, status: stuckStatusOf({ spec }) };
  const facts = {
    pod,
    controller,
    account: { pullSecrets: ['pull'], enforcesMountableSecrets: false },
    secrets: [{ name: 'pull', logins: [{ registry: 'private.example/team' }] }],
    hasPodSecrets: false,
  };
  change({
    facts,
    pod,
    owner,
    controller,
    template: controller.spec.template,
    status: pod.status.containerStatuses[0],
  });
  return judgeRescue(facts);
}

describe('judgeRescue', () => {
  const rescue = { is: 'evict', image: IMAGE, secret: 'pull', needsWebhook: false };

  test.each(['ReplicaSet', 'StatefulSet', 'DaemonSet', 'ReplicationController'])("evicts a %s's pod", (kind) => {
    expect(judge(undefined, kind)).toEqual(rescue);
    expect(judge(({ pod }) => (pod.metadata.labels.app = 'other'), kind).reason).toBe('NotOwned');
  });

  test.each([
    ['MirrorPod', 'a mirror pod', ({ pod }) => (pod.metadata.annotations = { 'kubernetes.io/config.mirror': '' })],
    ['Terminating', 'one that is going', ({ pod }) => (pod.metadata.deletionTimestamp = 'now')],
    ['HasRun', 'one that restarted', ({ status }) => (status.restartCount = 1)],
    ['HasRun', 'one with a last state', ({ status }) => (status.lastState = { terminated: {} })],
    [
      'HasRun',
      'a finished init container',
      ({ pod }) => (pod.status.initContainerStatuses = [{ state: { terminated: {} } }]),
    ],
    ['HasRun', 'a running neighbour', ({ pod }) => pod.status.containerStatuses.push({ state: { running: {} } })],
    ['HasRun', 'a debugger', ({ pod }) => (pod.status.ephemeralContainerStatuses = [{ state: { running: {} } }])],
    ['NotStuckOnPull', 'one that is not Pending', ({ pod }) => (pod.status.phase = 'Running')],
    ['NotStuckOnPull', 'one with no node', ({ pod }) => delete pod.status.containerStatuses],
    ['NotStuckOnPull', 'a bad name', ({ status }) => (status.state.waiting.reason = 'InvalidImageName')],
    ['LacksNoSecret', 'one that has the Secret', ({ pod }) => (pod.spec.imagePullSecrets = [{ name: 'pull' }])],
    ['LacksNoSecret', 'another path', ({ pod }) => (pod.spec.containers[0].image = 'private.example/other')],
    ['NotReplaceable', 'a bare pod', ({ pod }) => delete pod.metadata.ownerReferences],
    ['NotReplaceable', 'a mere owner', ({ owner }) => delete owner.controller],
    ['NotReplaceable', "a Job's pod", ({ owner }) => Object.assign(owner, { apiVersion: 'batch/v1', kind: 'Job' })],
    ['NotReplaceable', "another project's kind", ({ owner }) => (owner.apiVersion = 'apps.kruise.io/v1')],
    ['NoSuccessor', 'a controller that is gone', ({ facts }) => delete facts.controller],
    ['NoSuccessor', 'a controller that is going', ({ controller }) => (controller.metadata.deletionTimestamp = 'now')],
    ['NoSuccessor', 'no replicas', ({ controller }) => (controller.spec.replicas = 0)],
    ['NoSuccessor', 'no account', ({ facts }) => delete facts.account],
    ['NotOwned', 'a forged reference', ({ owner }) => (owner.uid = 'made-up')],
    ['TemplateChanged', 'another image', ({ template }) => (template.spec.containers[0].image += '0')],
    ['TemplateChanged', 'another account', ({ template }) => (template.spec.serviceAccountName = 'other')],
    ['TemplateChanged', 'a new rule', ({ facts }) => (facts.rewrites = new Map([[IMAGE, 'cache.example/app:1']]))],
    ['SuccessorWouldLackSecret', 'no entry yet', ({ facts }) => (facts.account.pullSecrets = [])],
    ['SuccessorWouldLackSecret', 'an own list', ({ template }) => (template.spec.imagePullSecrets = OWN_LIST)],
    ['SuccessorWouldLackSecret', 'a nameless entry', ({ template }) => (template.spec.imagePullSecrets = [{}])],
  ])('%s: leaves %s', (reason, _, change) => {
    expect(judge(change)).toEqual({ is: 'leave', reason });
  });

  test('a template with its own list counts on the webhook, which adds only what the account may mount', () => {
    const withOwnList = (account) =>
      judge(({ facts, template }) => {
        template.spec.imagePullSecrets = OWN_LIST;
        Object.assign(facts, { hasPodSecrets: true, account });
      });
    expect(withOwnList({ pullSecrets: [] })).toEqual({ ...rescue, needsWebhook: true });
    expect(withOwnList({ pullSecrets: [], enforcesMountableSecrets: true }).reason).toBe('SuccessorWouldLackSecret');
    expect(judge(({ template }) => (template.spec.imagePullSecrets = [{ name: 'pull' }]))).toEqual(rescue);
  });

  test('a rewritten image is the same image, for as long as the rule stands', () => {
    const rewritten = (rewrites) =>
      judge(({ facts, pod, template }) => {
        template.spec.containers[0].image = 'app:1';
        pod.metadata.annotations = { 'keyferry.io/original-images': '{"c0":"app:1"}' };
        facts.rewrites = rewrites;
      });
    expect([rewritten(undefined), rewritten(new Map([['app:1', IMAGE]]))]).toEqual([rescue, rescue]);
    expect(rewritten(new Map()).reason).toBe('TemplateChanged');
  });

  test('an image volume counts only if the failing container mounts it', () => {
    const withVolume = (volumeMounts) =>
      judge(({ pod, template }) => {
        for (const { spec } of [pod, template]) {
          Object.assign(spec.containers[0], { image: 'public.example/app', volumeMounts });
          spec.volumes = [{ name: 'model', image: { reference: IMAGE } }];
        }
      });
    expect([withVolume([{ name: 'model' }]), withVolume([]).reason]).toEqual([rescue, 'LacksNoSecret']);
  });

  test("in a StatefulSet's rollout, only a pod that is remade from the template is evicted", () => {
    const inRollout = (revision, partition) =>
      judge(({ controller, pod }) => {
        controller.status.updateRevision = 'two';
        controller.spec.updateStrategy = { rollingUpdate: { partition } };
        pod.metadata.labels['controller-revision-hash'] = revision;
      }, 'StatefulSet').is;
    expect([inRollout('two', 1), inRollout('two', 2), inRollout('one', 0)]).toEqual(['evict', 'leave', 'leave']);
    expect(judge(({ controller }) => (controller.metadata.generation = 2), 'StatefulSet').is).toBe('leave');
  });
});

describe('consultHistory', () => {
  const [START, MINUTE, DAY] = [Date.parse('2030-01-01T00:00:00Z'), 60_000, 86_400_000];
  const podAt = (offset, pullSecrets = []) => ({ name: `at${offset}`, createdAt: START + offset, pullSecrets });
  const consult = (offset, pods, fields) =>
    consultHistory({
      controllerUid: 'web',
      secret: 'pull',
      pods,
      hasPendingPods: () => true,
      now: START + offset,
      ...fields,
    });
  const old = podAt(-MINUTE);
  const { history, window: remembered } = consult(400, [old]);

  test('older pods go on being evicted while successors get the Secret, with no further write', () => {
    expect(consult(2000, [old, podAt(0, ['pull'])], { history })).toEqual({ is: 'proceed', history: undefined });
  });

  test('a successor without the Secret stops all evictions for it, however long it stays', () => {
    for (const offset of [2000, 400 * DAY])
      expect(consult(offset, [old, podAt(0)], { history })).toEqual({ is: 'failed', successor: 'at0' });
    for (const other of [{ secret: 'second' }, { controllerUid: 'db' }])
      expect(consult(2000, [podAt(0)], { history, ...other }).is).toBe('proceed');
  });

  test('a record that was removed still counts for the leader that wrote it', () => {
    expect(consult(2000, [old, podAt(0)], { remembered })).toEqual({ is: 'failed', successor: 'at0' });
    expect(consult(2000, [old], { remembered }).is).toBe('proceed');
  });

  test('a long rescue keeps its start, and a later incident is a new one', () => {
    const extended = consult(50 * MINUTE, [old], { history }).history;
    for (const offset of [0, 100 * MINUTE])
      expect(consult(DAY, [podAt(offset)], { history: extended }).is).toBe('failed');
    const again = consult(DAY + MINUTE, [podAt(DAY)], { history }).history;
    expect(consult(DAY + 2 * MINUTE, [podAt(DAY)], { history: again }).is).toBe('proceed');
  });

  test('a pod is not evicted in the second of its creation, which its successor would share', () => {
    expect(consult(300, [podAt(0)])).toEqual({ is: 'wait', forMs: 700 });
  });

  test('the record is bounded, drops what is over, and survives a spoilt annotation', () => {
    const [window] = Object.values(JSON.parse(history));
    const full = JSON.stringify(Object.fromEntries(Array.from({ length: 500 }, (_, at) => [`${at}/pull`, window])));
    expect(consult(MINUTE, [old], { history: full }).is).toBe('wait');
    const pruned = consult(DAY, [old], { history: full, hasPendingPods: (uid) => uid === '7' }).history;
    expect(Object.keys(JSON.parse(pruned))).toEqual(['7/pull', 'web/pull']);
    expect(consult(400, [old], { history: '{"web/pull":1' }).history).toBe(history);
  });
});

test('rescue does not count on the webhook, and so does not probe it, where it is never called', async () => {
  const reader = { get: async ({ kind }) => (kind === 'Pod' ? { metadata: { uid: 'of-pod' } } : undefined) };
  const parts = { runtime: { namespace: 'keyferry', reader }, hasPodSecrets: true };
  const countsOnWebhook = async (name) => (await readFacts(parts, { uid: 'of-pod' }, { name })).hasPodSecrets;

  expect(await Promise.all(['shop', 'kube-system', 'keyferry'].map(countsOnWebhook))).toEqual([true, false, false]);
});

test('only podRescue may evict, only podSecrets sees pods, and both need something to deliver', () => {
  const synth = (features) => {
    const chart = new Chart(new App(), 'chart');
    new Keyferry(chart, 'keyferry', { features });
    return JSON.stringify(chart.toJson().filter(({ kind }) => /^(ClusterRole|MutatingWebhookConf)/.test(kind)));
  };
  expect(synth({})).not.toMatch(/eviction|pod-secrets/);
  expect(synth({ podSecrets: true })).not.toContain('eviction');
  expect(synth({ podRescue: true })).not.toContain('pod-secrets');
  expect(() => synth({ ecr: false, podSecrets: true, podRescue: true })).toThrow(
    /podSecrets: needs.*\n.*podRescue: needs/,
  );
});
