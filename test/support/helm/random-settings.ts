// Valid settings, made from their schema, so that a new setting is tried with no change here.
import * as fc from 'fast-check';
import { rootCertificates } from 'node:tls';
import { installSettings } from '../../../constructs/install-settings.ts';
import { commonSettings } from '../../../constructs/settings.ts';

const [ROOT, OTHER_ROOT] = rootCertificates;

/** Each field takes those that it accepts. */
const TEXTS = [
  ['true', 'no', 'y', 'null', '~', '007', '1e3', '0x1f', '1_000', '1:30', '2001-01-01', '', 'a', 'kube-system'],
  ['{{ x }}', '{{.Values}}', '$(X)', '$$', '${1}', '$&', '<no value>', '<own-namespace>', '%s', '*a', '&a', '#', '!t'],
  ['a: b', '- a', ' a ', 'a\n---\nb: 1\n', '"', "'", '\\n', '\t\r', 'é😀', '\u0085\u007f\u2028\ufeff\uffff\u0001'],
  ['app.kubernetes.io/name', 'app.kubernetes.io/component', 'kubernetes.io/os', 'pod-security.kubernetes.io/enforce'],
  ['NODE_OPTIONS', 'KEYFERRY_CLUSTER_ID', 'KEYFERRY_PORT', 'AWS_ROLE_ARN', 'HTTPS_PROXY'],
  ['rollouts.argoproj.io', 'a.b.c.d', 'registry.example.com:5000', '*.Example.com:*', '10.0.*.*', '[fd00::1]:6443'],
  ['10.0.0.0/28', 'fd00::/8', '/etc/docker/certs.d/', '/a/...', 'arn:aws:iam::111122223333:role/$(a){{b}}'],
  ['20m', '50m', '0.05', '1', '1k', '100M', '128Mi', '0.375Gi', '400M', '403M', '1.5Gi', '2E'],
  [ROOT, `\ufeff# one\r\n${ROOT.replaceAll('\n', '\r\n')}\r\ntwo: {{ x }}\n${OTHER_ROOT.replaceAll('\n', ' ')}`],
].flat();
const NUMBERS = [-1, 0, 1e-7, 0.01, 0.5, 1, 3, 20, 100, 1024, 9443, 65_535, 1e6, 2_000_000_000, 2 ** 53 - 1];
/** These have defaults to be weighed against. */
const RESOURCE_NAMES = ['cpu', 'memory'];

function randomFor(schema, path) {
  const { type, innerType, shape, element, keyType, valueType } = schema.def;
  if (innerType) return randomFor(innerType, path);
  if (type === 'boolean') return fc.boolean();
  if (type === 'enum') return fc.constantFrom(...schema.options);
  if (type === 'array') return fc.array(randomFor(element, path), { maxLength: 3 });
  if (type === 'record') {
    const keys = path.startsWith('.resources') ? fc.constantFrom(...RESOURCE_NAMES, 'y') : randomFor(keyType, path);
    return fc.dictionary(keys, randomFor(valueType, path), { maxKeys: 3, noNullPrototype: true });
  }
  if (type === 'object') {
    const fields = Object.entries(shape).map(([name, field]) => {
      const given = randomFor(field, `${path}.${name}`);
      return [name, field.safeParse(undefined).success ? fc.option(given, { nil: undefined, freq: 3 }) : given];
    });
    return fc.record(Object.fromEntries(fields)).map((value) => JSON.parse(JSON.stringify(value)));
  }
  const accepted = [...TEXTS, ...NUMBERS].filter((value) => schema.safeParse(value).success);
  if (accepted.length === 0) throw new Error(`add a text that ${path} accepts`);
  return fc.constantFrom(...accepted);
}

/** As Helm's values: with no namespace. */
export const randomSettings = randomFor(commonSettings, '').filter(
  (values) => installSettings.safeParse(values).success,
);
