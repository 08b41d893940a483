import { readFile } from 'node:fs/promises';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { type CallOptions, DeadlineError, withDeadline } from '../base/async.ts';
import { redact } from '../base/errors.ts';
import type { AwsKeys } from './identity.ts';

const AGENT_HOSTS = { v4: '169.254.170.23', v6: '[fd00:ec2::23]' };
/** Where AWS's SDKs send the token without TLS: the agents of EKS and ECS, and loopback. */
const LOCAL_HOST = /^(169\.254\.170\.23?|\[fd00:ec2::23\]|127(\.\d+){3}|\[::1\]|localhost)$/;
const MAX_CAUSE_LENGTH = 500;

const agentAnswer = z.object({ AccessKeyId: z.string(), SecretAccessKey: z.string(), Token: z.string() });

/** The address that EKS gave the pod or, if it gave none, the one that it would have given. */
export function agentUrlOf(env: NodeJS.ReadOnlyDict<string>): URL {
  const host = isIPv6(env.KUBERNETES_SERVICE_HOST ?? '') ? AGENT_HOSTS.v6 : AGENT_HOSTS.v4;
  const url = new URL(env.AWS_CONTAINER_CREDENTIALS_FULL_URI || `http://${host}/v1/credentials`);
  if (url.protocol === 'https:' || LOCAL_HOST.test(url.hostname)) return url;
  throw new Error("AWS_CONTAINER_CREDENTIALS_FULL_URI must be the agent's address, a loopback one, or HTTPS");
}

/** Asks the node's agent for keys. The SDK's provider would drop the reason for a refusal, which is plain text. */
export async function podIdentityKeys(env: NodeJS.ReadOnlyDict<string>, call: CallOptions): Promise<AwsKeys> {
  const file = env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE || env.KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE;
  const token = (file ? await readFile(file, 'utf8') : env.AWS_CONTAINER_AUTHORIZATION_TOKEN)?.trim();
  const { status, body } = await askAgent(agentUrlOf(env), token, call);
  if (status !== 200) {
    // Without the request's id, which would change the status on every try.
    const cause = redact(body, [token]).replace(/^\[[-\w]*\]: /, '');
    throw new Error(`the agent answered HTTP ${status}: ${cause.trim().slice(0, MAX_CAUSE_LENGTH)}`);
  }
  try {
    const { AccessKeyId, SecretAccessKey, Token } = agentAnswer.parse(JSON.parse(body));
    return { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey, sessionToken: Token };
  } catch {
    // The parser's message would quote the keys.
    throw new Error("the agent's answer holds no credentials");
  }
}

function askAgent(
  url: URL,
  token: string | undefined,
  call: CallOptions,
): Promise<{ status: number | undefined; body: string }> {
  return withDeadline(call, async (signal) => {
    // With no agent, it never goes through a proxy.
    const options = { agent: false, headers: token ? { authorization: token } : {}, signal };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (url.protocol === 'https:' ? httpsGet : httpGet)(url, options, resolve).on('error', reject);
    });
    return { status: response.statusCode, body: await text(response) };
  }).catch((error: unknown) => {
    throw error instanceof DeadlineError ? new Error(`${error.message}; is its agent on this node?`) : error;
  });
}
