import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkConfig } from '../../constructs/config.ts';
import { hostOf, isProjectName, parseProxyRule } from '../../operator/api/harbor-syntax.ts';
import { needsPerson } from '../../operator/base/errors.ts';
import { RobotReports } from '../../operator/harbor/robots/report.ts';
import { nextReconcile } from '../../operator/harbor/robots/schedule.ts';
import { Outcomes } from '../../operator/kube/controller/outcomes.ts';
import { assign } from '../../operator/model/harbor/assignment.ts';
import { overlapEnd } from '../../operator/model/harbor/keyring.ts';
import { describeRobot, markOf, newRobotName, ownProjectName } from '../../operator/model/harbor/naming.ts';
import { registriesOf } from '../../operator/model/harbor/server.ts';
import { harborAnnotations, serverOf } from '../support/operator/harbor-resources.ts';

function judge(annotations, spec = {}, name = 'shop') {
  const server = {
    metadata: { name: 'main', creationTimestamp: '2026-01-01T00:00:00Z' },
    spec: { default: true, createProjects: true, ...spec },
  };
  const namespace = { name, labels: {}, annotations: harborAnnotations(annotations), isTerminating: false };
  return assign(namespace, { servers: [server], clusterId: 'eu', operatorNamespace: 'keyferry-system' });
}

describe('judging annotations', () => {
  const own = { is: 'own', project: ownProjectName('eu', 'shop') };

  test.each([
    [{}, {}, own],
    [{ project: '*', robot: '' }, {}, own],
    [{ project: own.project }, {}, own],
    [{ project: 'shop\n' }, { allowedProjects: ['{namespace}'] }, { is: 'granted', project: 'shop' }],
    [
      { project: '42', robot: '7', 'robot-secret': 'bot' },
      {},
      { is: 'supplied', project: '42', robotId: 7, secretName: 'bot' },
    ],
    [{}, { createProjects: false, rules: ['a,b'] }, undefined],
  ])('%j under %j is served', (annotations, spec, need) => {
    expect(judge(annotations, spec)).toMatchObject({ is: 'served', need, accounts: ['default'] });
  });

  test.each([
    [{ project: 'shop' }, {}, 'ProjectNotGranted'],
    [{ project: ownProjectName('eu', 'shop-eu') }, { allowedProjects: ['{namespace}-*', '*'] }, 'ProjectNotGranted'],
    [{ project: own.project }, { createProjects: false }, 'ProjectNotGranted'],
    [{ project: '*', robot: '7' }, {}, 'InvalidAnnotation'],
    [{ project: '../admin' }, { allowedProjects: ['*'] }, 'InvalidAnnotation'],
    [{ project: 'p', robot: 'robot$ci', 'robot-secret': 'bot' }, {}, 'InvalidAnnotation'],
    [{ project: 'p', robot: '7', 'robot-secret': 'infra/admin' }, {}, 'InvalidAnnotation'],
    [{ 'service-account': 'a b' }, {}, 'InvalidAnnotation'],
    [{ harbor: 'other' }, {}, 'UnknownServer'],
    [{ project: 'p' }, { default: false }, 'UnknownServer'],
  ])('%j under %j is %s', (annotations, spec, reason) =>
    expect(judge(annotations, spec)).toMatchObject({ is: 'invalid', reason }),
  );

  test('a namespace that asks for nothing and gets nothing has made no mistake', () => {
    const verdicts = [
      judge({}, {}, 'kube-extra'),
      judge({}, { createProjects: false }),
      judge({}, { namespaceSelector: { matchLabels: { a: 'b' } } }),
    ];
    expect(verdicts).toEqual([{ is: 'none' }, { is: 'none' }, { is: 'none' }]);
    expect(judge({ harbor: 'main' }, {}, 'kube-extra').is).toBe('served');
  });
});

test('every namespace has a legal project and robot name, which no namespace can have', async () => {
  const holds = fc.property(fc.stringMatching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/), (namespace) => {
    expect([ownProjectName('eu', namespace), newRobotName(namespace)].map(isProjectName)).toEqual([true, true]);
    expect(ownProjectName('eu', namespace)).toContain('_');
  });
  await fc.assert(holds, { seed: 1 });
});

test('what is stored in Harbor keeps its form', () => {
  const mark = { clusterUid: 'c', server: 's', crdUid: 'd', namespace: undefined };
  expect(ownProjectName('eu', 'team--a')).toBe('team-a_fb240847c6ee');
  expect(describeRobot(mark)).toBe('Managed by keyferry. cluster=c server=s install=d namespace=*');
  expect([markOf(describeRobot(mark)), markOf('cluster=c')]).toEqual([mark, undefined]);
});

test('an overlap is an hour, and ends before the expiry', () => {
  expect(
    [{}, { expiresAt: 9e9 }, { expiresAt: 3000 }, { expiresAt: 0 }].map((robot) => overlapEnd(robot, 1000)),
  ).toEqual([3_601_000, 3_601_000, 2000, 1000]);
});

test.each([
  'Harbor.example.com',
  'https://harbor.example.com/',
  'https://harbor.example.com:443',
  'http://harbor.example.com',
])('%s names one registry', (serverURL) => expect(hostOf({ serverURL })).toBe('harbor.example.com'));

test.each([
  ['h.example.com', ['h.example.com']],
  ['h.example.com:8443', ['h.example.com:8443']],
  ['https://H.example.com:443/', ['h.example.com', 'h.example.com:443']],
  ['http://[::1]:80', ['[::1]', '[::1]:80']],
  ['http://h.example.com:443', ['h.example.com:443']],
])('the registry at %s is known as %j', (serverURL, hosts) => {
  expect(registriesOf({ spec: { serverURL } }).map(({ host }) => host)).toEqual(hosts);
});

test("a rule's pattern may hold a comma", () => {
  expect(parseProxyRule(' a{1,2}\\.io => hub ')).toEqual({ pattern: 'a{1,2}\\.io', project: 'hub' });
});

test('a config needs the feature for its resources, and a clusterId for the feature', () => {
  expect(() => checkConfig({ resources: [serverOf('main', { host: 'h' })] }, 'it')).toThrow(
    'needs install.features.harbor',
  );
  expect(() => checkConfig({ install: { features: { harbor: true } } }, 'it')).toThrow(
    'install.clusterId: is required',
  );
});

test("a server's report looks again only at the namespaces that changed", () => {
  const server = { metadata: { name: 'main' }, spec: {} };
  const keyringUntil = (expiresAt) => ({
    logins: [{ project: 'p', namespaceUid: 'uid', expiresAt, renewAt: expiresAt / 2 }],
  });
  const keyrings = new Map(Array.from({ length: 1000 }, (_, at) => [`team-${at}`, keyringUntil(100 + at * 2)]));
  const viewOf = (name) => ({ name, uid: 'uid' });
  const visited = [];
  const outcomes = new Outcomes();
  const reports = new RobotReports('main', {
    source: {
      servers: { cache: { get: () => server } },
      keyringOf: ({ namespace }) => keyrings.get(namespace),
      servedBy: (_, { name }) => visited.push(name) && { is: 'served', server, need: { is: 'own', project: 'p' } },
    },
    state: { namespaces: { all: () => [...keyrings.keys()].map(viewOf), get: ({ name }) => viewOf(name) } },
    queue: { isOpen: true, outcomes },
    onChange() {},
  });
  expect(reports.current()).toMatchObject({ expiresAt: 100, renewAt: 50, isPending: false, failures: [] });
  visited.length = 0;

  keyrings.set('team-0', keyringUntil(9000));
  reports.changed('team-0');
  outcomes.fail('team-7', needsPerson('use it', 'it is disabled', 'RobotDisabled'));

  expect(reports.current()).toMatchObject({ expiresAt: 102, renewAt: 51, failures: [{ target: 'team-7' }] });
  expect(visited).toEqual(['team-0', 'team-7']);
});

test.each([
  ['retained', 'waits for the audit', 59_000],
  ['supplied', 'is checked again at once', 100],
])('a %s robot that has expired %s', (is, _, againAfterMs) => {
  const keyring = { logins: [{ id: 7, project: 'p', issuedAt: 0, expiresAt: 900 }], retired: [] };
  expect(nextReconcile(keyring, [{ is, project: 'p', robotId: 7 }], 60_000, 1000)).toEqual({ againAfterMs });
});
