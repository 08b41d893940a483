export const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const tokenType = (name) => `urn:ietf:params:oauth:token-type:${name}`;

/** Thrown to refuse a call. `outcome` is what the list of calls records. */
export class Refusal extends Error {
  constructor(outcome, status, body, headers = {}) {
    super(outcome);
    Object.assign(this, { outcome, status, body, headers });
  }
}

/** A refusal in the format of OAuth 2. */
export const oauthRefusal = (error, description, status = 400) =>
  new Refusal(error, status, { error, error_description: description });

/** A refusal in the format of the registry protocol, which JFrog's Access service shares. */
export const listedRefusal = (status, code, message, { outcome = code, headers } = {}) =>
  new Refusal(outcome, status, { errors: [{ code, message }] }, headers);

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}
