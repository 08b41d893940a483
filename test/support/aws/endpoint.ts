import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { ecrOperations } from './ecr.ts';
import { permits } from './policy.ts';
import { AwsError } from './protocols.ts';
import { readSignature, verifySignature } from './signature.ts';
import { podIdentityOperation, stsOperations } from './sts.ts';

export const POD_IDENTITY_PATH = '/v1/credentials';

/** One HTTP server for all the operations. It adds each call to `calls`, and obeys the newest fault that matches. */
export function createEndpoint({ iam, tokens, calls, faults, verify }) {
  const operations = {
    ...ecrOperations(tokens),
    ...stsOperations(iam, verify),
    [POD_IDENTITY_PATH]: podIdentityOperation(iam),
  };

  async function serve(request, response) {
    const operation = operations[operationName(request)];
    if (!operation) return response.writeHead(404).end('<UnknownOperationException/>');

    const { action, protocol, unsignedCaller } = operation;
    const signature = readSignature(request);
    const key = iam.keys.get(signature?.accessKeyId);
    const call = {
      action,
      region: signature?.region,
      principal: unsignedCaller ? unsignedCaller(request) : key?.principal,
      roleArn: request.params.RoleArn,
      policy: request.params.Policy,
      time: Date.now(),
      outcome: 'hung',
    };
    calls.push(call);

    function reply(outcome, status, body) {
      call.outcome = outcome;
      response.writeHead(status, { 'content-type': protocol.contentType, 'x-amzn-requestid': randomUUID() }).end(body);
    }

    const fault = [...faults].findLast(({ match }) => matches(call, match));
    if (fault?.hangs) return;
    try {
      if (!unsignedCaller) verifySignature(request, key, protocol.codes);
      if (fault) throw fault.errorFor(call);
      const result = await answerWithin(key, operation, { ...call, params: request.params });
      reply('ok', 200, protocol.result(request.params.Action, result));
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      reply(error.code, error.status ?? protocol.statusOf(error.code), protocol.error(error));
    }
  }

  return createServer((request, response) => {
    const { method, url, headers } = request;
    text(request).then(
      (body) => serve({ method, url, headers, body, params: Object.fromEntries(new URLSearchParams(body)) }, response),
      () => response.destroy(),
    );
  });
}

/** Answers only what the policy of the caller's session, if it has one, allows. */
function answerWithin(key, { action, answer }, call) {
  if (!permits(key?.policy, action)) throw new AwsError('AccessDenied', `A session policy denies ${action}`);
  return answer({ ...call, sessionPolicy: key?.policy });
}

function operationName({ headers, params, url }) {
  return headers['x-amz-target'] ?? params.Action ?? url;
}

export function matches(call, match) {
  return Object.entries(match).every(([field, value]) => call[field] === value);
}
