import type { V1ResourceRequirements } from '@kubernetes/client-node';
import type { Expression, Lazy } from './expressions/expression.ts';
import { entryOr, ifElse, mapValues, merge, operator, orElse, replace, toText } from './expressions/operators.ts';
import type { Quantities } from './generated/props.ts';
import { settings } from './settings.ts';

type Quantity = string | number;

const DEFAULTS = { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '384Mi' } };
const FACTORS = {
  m: 0.001,
  ...Object.fromEntries('k M G T P E'.split(' ').map((suffix, index) => [suffix, 1000 ** (index + 1)])),
  ...Object.fromEntries('Ki Mi Gi Ti Pi Ei'.split(' ').map((suffix, index) => [suffix, 1024 ** (index + 1)])),
};

const times = operator(
  (digits: string, factor: number) => Number(digits) * factor,
  (digits, factor) => `mulf ${digits} ${factor}`,
);
const isLess = operator(
  (a: number, b: number) => a < b,
  (a, b) => `lt ${a} ${b}`,
);

/** Merges the user's requests and limits over the defaults. A default is adjusted so that request <= limit. */
export function containerResources(): Lazy<V1ResourceRequirements> {
  const requests = orElse<Quantities>(settings.resources.requests, {});
  const limits = orElse<Quantities>(settings.resources.limits, {});
  const defaultRequests = Object.entries(DEFAULTS.requests).map(([name, byDefault]) => {
    const limit = entryOr<Quantity, string>(limits, name, byDefault);
    return [name, ifElse<Quantity>(isLess(amountOf(limit), amountOf(byDefault)), limit, byDefault)] as const;
  });
  const defaultLimits = Object.entries(DEFAULTS.limits).map(([name, byDefault]) => {
    const request = entryOr<Quantity, string>(requests, name, byDefault);
    return [name, ifElse<Quantity>(isLess(amountOf(request), amountOf(byDefault)), byDefault, request)] as const;
  });
  const asText = (quantity: Expression<Quantity>): Expression<string> => toText(quantity);
  return {
    requests: mapValues(merge<Quantity>(Object.fromEntries(defaultRequests), requests), 'request', asText),
    limits: mapValues(merge<Quantity>(Object.fromEntries(defaultLimits), limits), 'limit', asText),
  };
}

function amountOf(quantity: Lazy<Quantity>): Expression<number> {
  const text = toText(quantity);
  return times(replace(text, '[a-zA-Z]+$', ''), entryOr<number, number>(FACTORS, replace(text, '^[0-9.]+', ''), 1));
}
