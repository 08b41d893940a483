// kubelet passes on its runtime's errors as text. This is the one place that reads them.

const MAX_MESSAGE_LENGTH = 2000;

/**
 * The first match counts: a platform's error ends in "not found", a certificate's begins like a network's, and a token
 * service's 429 says "failed to authorize". The words are kubelet's, containerd's and CRI-O's, in lower case.
 */
const PATTERNS = [
  ['InvalidImageName', /invalid reference format|short name mode is enforcing|did not resolve to an alias/],
  ['SecretMalformed', /unable to parse auth field|illegal base64 data|into go (value|struct field) .*dockerconfig/],
  ['WrongPlatform', /no match for platform|no image found in (image index|manifest list)/],
  ['UntrustedCertificate', / x509: |failed to verify certificate|server gave http response to https client/],
  ['RateLimited', /pull qps exceeded|too many requests|: toomanyrequests|statuscode: 429/],
  ['PolicyBlocked', /precondition failed|projectpolicyviolation|source image rejected/],
  ['RegistryUnreachable', /registry is unavailable|context deadline exceeded|dial tcp|connection reset/],
  ['RegistryUnreachable', /failed to do request|pinging container registry|tls handshake timeout/],
  ['RegistryUnreachable', /internal server error|bad gateway|service unavailable|gateway timeout/],
  ['Refused', /pull access denied|failed to authorize|40[013] (bad request|unauthorized|forbidden)/],
  ['Refused', /unable to retrieve auth token|authentication required|access to the resource is denied/],
  ['Refused', /: (unauthorized|denied|forbidden)\b|\(forbidden\)|statuscode: 40[13]/],
  ['ImageNotFound', /: not found|404 not found|manifest unknown|name (unknown|not known)|statuscode: 404/],
] as const;

export type KubeletFault = (typeof PATTERNS)[number][0] | 'NeverPull';

/** The reasons of a container that waits for its image, and what each says by itself. */
const WAITING_REASONS = new Map<string, KubeletFault | undefined>([
  ['ErrImagePull', undefined],
  ['ImagePullBackOff', undefined],
  ['ImageInspectError', undefined],
  ['InvalidImageName', 'InvalidImageName'],
  ['ErrImageNeverPull', 'NeverPull'],
  ['RegistryUnavailable', 'RegistryUnreachable'],
  ['SignatureValidationFailed', 'PolicyBlocked'],
]);

export interface KubeletError {
  readonly reason: string;
  readonly message: string;
}

export function isPullFailure(error: KubeletError): boolean {
  // For a Secret that it cannot parse, a newer kubelet gives the parser's whole error as the reason.
  return WAITING_REASONS.has(error.reason) || (error.reason.includes(' ') && faultOf(error) === 'SecretMalformed');
}

export function faultOf({ reason, message }: KubeletError): KubeletFault | undefined {
  // An image or an address may have any of the phrases in its name.
  const words = message.toLowerCase().split(/\s+/);
  const text = words.map((word) => (/[/"]/.test(word) ? `_${word.endsWith(':') ? ':' : ''}` : word)).join(' ');
  return WAITING_REASONS.get(reason) ?? PATTERNS.find(([, pattern]) => pattern.test(text))?.[0];
}

/** Before Kubernetes 1.32, a container in back-off does not say why. Only an Event does. */
export function isBareBackOff({ message }: KubeletError): boolean {
  return /^(Back-off pulling image "[^"]*")?$/.test(message);
}

/** The image that an Event with the reason `Failed` is about, if it is about a pull. */
export function imageOfFailure(message: string): string | undefined {
  return /^Failed to pull image "([^"]+)"/.exec(message)?.[1];
}

/** The names in an Event with the reason `FailedToRetrieveImagePullSecret`. */
export function unretrievedSecretsIn(message: string): string[] {
  return /image pull secrets \(([^)]*)\)/.exec(message)?.[1]?.split(', ') ?? [];
}

/** An error may quote a signed address of a layer, or an image that somebody wrote with a password in it. */
export function withoutCredentials(message: string): string {
  return message
    .slice(0, MAX_MESSAGE_LENGTH)
    .replaceAll(/(https?:\/\/[^\s"?]*\?)[^\s"]*[^\s":]/g, '$1…')
    .replaceAll(/(?<![^\s"/])[^\s"/:]+:[^\s"/][^\s"]*@(?!sha\d+:)/g, '…@');
}
