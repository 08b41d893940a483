import { OPERATOR_NAME } from '../api/names.ts';
import { type CallOptions, DeadlineError, withDeadline } from '../base/async.ts';
import { messageOf, OperatorError, redact } from '../base/errors.ts';
import type { AwsKeys } from './identity.ts';
import { requestHandlerFor } from './request-handler.ts';

/** Whatever is left unset, each client looks for in the environment and in files, at the cost of two errors a setting. */
const FIXED_CONFIG = {
  maxAttempts: 1,
  retryMode: 'standard',
  defaultsMode: 'legacy',
  userAgentAppId: OPERATOR_NAME,
} as const;

interface ClientConfig extends Readonly<typeof FIXED_CONFIG> {
  readonly region: string;
  readonly credentials: AwsKeys | undefined;
  readonly requestHandler: Record<string, unknown>;
}

/** STS has no room for a session policy beside the session's tags. */
export class PolicyTooLargeError extends OperatorError {}

/** The SDK has no timeout of its own. */
export interface AwsCall<Client, Output> extends CallOptions {
  /** For errors: `failed to <action>: …`. */
  readonly action: string;
  readonly region: string;
  readonly keys: AwsKeys | undefined;
  /** Anything else in the request that must not appear in an error. */
  readonly secrets?: readonly string[];
  readonly client: new (config: ClientConfig) => Client;
  readonly send: (client: Client, options: { abortSignal: AbortSignal }) => Promise<Output>;
}

/** One call on a client of its own, with a deadline, the environment's proxy, and no retry: our callers back off. */
export async function callAws<Client extends { destroy(): void }, Output>(
  call: AwsCall<Client, Output>,
): Promise<Output> {
  const { action, region, keys, secrets = [], timeoutMs } = call;
  const requestHandler = requestHandlerFor(timeoutMs);
  // A copy, since the SDK writes to the credentials that it is given.
  const client = new call.client({ ...FIXED_CONFIG, region, credentials: keys && { ...keys }, requestHandler });
  try {
    return await withDeadline(call, (abortSignal) => call.send(client, { abortSignal }));
  } catch (error) {
    if (error instanceof DeadlineError) throw unreachable(action, `TimeoutError: ${error.message}`);
    throw explain(error, action, [...secrets, keys?.accessKeyId, keys?.secretAccessKey, keys?.sessionToken]);
  } finally {
    client.destroy();
  }
}

function explain(error: unknown, action: string, secrets: readonly (string | undefined)[]): OperatorError {
  // After its first line, a signature error repeats the request, session token and all.
  const message = redact(messageOf(error).split('\n')[0] ?? '', secrets);
  const { name, $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  const status = $metadata?.httpStatusCode;
  if (status === undefined) return unreachable(action, message);
  // A proxy's page fails to parse, and the parser's message would quote it.
  if (name === 'SyntaxError') return unreachable(action, `HTTP ${status}, with a body that is not AWS's`);
  const isPassing = status >= 500 || status === 429 || /throttl/i.test(name ?? '');
  const Refusal = name === 'PackedPolicyTooLargeException' ? PolicyTooLargeError : OperatorError;
  return new Refusal(action, `${name}: ${message}`, {
    remedy: isPassing ? 'retry' : 'person',
    reason: 'AwsRefused',
  });
}

export function unreachable(action: string, cause: string): OperatorError {
  return new OperatorError(action, cause, { remedy: 'retry', reason: 'AwsUnreachable' });
}
