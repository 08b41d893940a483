import * as z from 'zod';
import type { CallOptions } from '../../base/async.ts';
import { messageOf, OperatorError, redact } from '../../base/errors.ts';
import { parseJsonAs } from '../../base/json.ts';
import { HttpClient, type HttpResponse } from '../../http/client.ts';
import { tlsFor } from '../../http/tls.ts';

const MAX_CAUSE_LENGTH = 400;
const MAX_RETRY_AFTER_MS = 300_000;
const MAX_LIFE_MS = 366 * 86_400_000;

export const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const tokenType = (name: string): string => `urn:ietf:params:oauth:token-type:${name}`;

/** Google's, the longest, have up to 12 KB. */
export const issuedToken = z.string().regex(/^[!-~]{1,16384}$/);
export const oauthAnswer = z.object({ access_token: issuedToken, expires_in: z.coerce.number().optional() });

/** Services write null, or a type of their own, in fields that we can do without. That must not cost us the others. */
export const ifUsable = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);

const detail = z.object({ message: z.string() });
/** OAuth's form, Google's, a registry's and Quay's. */
const refusalBody = z.object({
  error: ifUsable(z.union([z.string(), detail])),
  error_description: ifUsable(z.string()),
  errors: ifUsable(z.array(detail)),
  message: ifUsable(z.string()),
});
const jwtClaims = z.object({ exp: ifUsable(z.number()), sub: ifUsable(z.string()) });

export interface IssuerRequest<Answer> {
  /** For errors: `failed to <action>: …`. */
  readonly action: string;
  readonly url: string;
  readonly authorization?: string | undefined;
  /** With neither of these, it is a GET. */
  readonly form?: Record<string, string>;
  readonly json?: object;
  /** What the request holds that must not appear in an error. */
  readonly secrets: readonly (string | undefined)[];
  readonly answer: z.ZodType<Answer>;
}

/** One HTTPS request, with no retry and no redirect. */
export async function askIssuer<Answer>(request: IssuerRequest<Answer>, call: CallOptions): Promise<Answer> {
  const response = await send(request, call).catch((error: unknown) => {
    throw new OperatorError(request.action, messageOf(error), { remedy: 'retry', reason: 'IssuerUnreachable' });
  });
  if (response.status >= 300) throw failureOf(response, request);
  const answer = parseJsonAs(request.answer, response.text);
  if (answer === undefined) throw invalidAnswer(request.action, `it holds no token${pageNote(response)}`);
  return answer;
}

/** The earlier of what the answer says, counted from `askedAt`, and what the token says if it is a JWT. */
export function expiryOf(action: string, token: string, stated?: { askedAt: number; seconds?: number }): number {
  const byAnswer = stated?.seconds ? stated.askedAt + stated.seconds * 1000 : Infinity;
  const expiresAt = Math.min(byAnswer, (claimsOf(token).exp ?? Infinity) * 1000);
  if (expiresAt === Infinity) throw invalidAnswer(action, 'it does not say when the token expires');
  return Math.round(Math.max(0, Math.min(expiresAt, Date.now() + MAX_LIFE_MS)));
}

/** Unverified, and empty for a token that is no JWT. */
export function claimsOf(token: string): Partial<z.output<typeof jwtClaims>> {
  return parseJsonAs(jwtClaims, Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) ?? {};
}

export function invalidAnswer(action: string, flaw: string): OperatorError {
  return new OperatorError(action, `the answer is unusable: ${flaw}`, { remedy: 'retry', reason: 'InvalidAnswer' });
}

async function send(
  { url, authorization, form, json }: IssuerRequest<unknown>,
  call: CallOptions,
): Promise<HttpResponse> {
  const target = new URL(url);
  const body = form ? new URLSearchParams(form).toString() : json && JSON.stringify(json);
  return new HttpClient(target, { ...tlsFor({}), keepAlive: false }).send({
    ...call,
    method: body ? 'POST' : 'GET',
    path: target.pathname + target.search,
    headers: {
      accept: 'application/json',
      ...(body && { 'content-type': form ? 'application/x-www-form-urlencoded' : 'application/json' }),
      ...(authorization && { authorization }),
    },
    body,
  });
}

function failureOf(response: HttpResponse, request: IssuerRequest<unknown>): OperatorError {
  const { status, headers } = response;
  if (status < 400)
    return invalidAnswer(request.action, `it is a redirect (HTTP ${status}), which is never followed with credentials`);
  const explanation = explanationIn(response.text, request);
  const cause = `HTTP ${status}${explanation ? `: ${explanation}` : pageNote(response)}`;
  if (status < 500 && status !== 429)
    return new OperatorError(request.action, cause, { remedy: 'person', reason: 'IssuerRefused' });
  const retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, Number(headers['retry-after']) * 1000) || undefined;
  return new OperatorError(request.action, cause, { remedy: 'retry', reason: 'IssuerUnreachable', retryAfterMs });
}

/** What a refusal says, less anything that was sent. */
export function explanationIn(
  text: string,
  { secrets, authorization }: Pick<IssuerRequest<unknown>, 'secrets' | 'authorization'>,
): string {
  const { error, error_description: description, errors = [], message } = parseJsonAs(refusalBody, text) ?? {};
  const parts = [typeof error === 'object' ? error.message : error, description, errors[0]?.message, message];
  const sent = [authorization?.split(' ')[1], ...secrets];
  const encoded = sent.map((secret = '') => new URLSearchParams({ '': secret }).toString().slice(1));
  return (
    redact(parts.filter(Boolean).join(': '), [...sent, ...encoded])
      // A JWT that comes back cut short.
      .replaceAll(/eyJ[\w.-]*|[\w-]{64,}/g, '[redacted]')
      .slice(0, MAX_CAUSE_LENGTH)
      // Entra's ids differ each time, and would cost a write of the status for each attempt.
      .replace(/\s*(Trace ID:|[\r\n]).*/s, '')
  );
}

/** A page is never quoted: it may repeat the request. */
function pageNote({ headers }: HttpResponse): string {
  return headers['content-type']?.includes('html') ? ' (it is a web page; check the address, and any proxy)' : '';
}
