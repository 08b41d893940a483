import { X509Certificate } from 'node:crypto';
import * as z from 'zod';

/** They reach the operator in one variable, and Linux starts no program with a variable over 128 KiB. */
export const MAX_TRUSTED_KIB = 64;
export const PEM_MISTAKES = {
  privateKey: 'holds a private key; give only the certificates of CAs',
  noBlock: 'must be PEM text that holds -----BEGIN CERTIFICATE-----, not a path, base64 or DER',
  noBeginLine: 'holds a PEM block that lacks its -----BEGIN line',
  tooLarge: `holds over ${MAX_TRUSTED_KIB} KiB of certificates; leave out the public roots, which are trusted anyway`,
};
const BLOCK_START = /-----BEGIN (?=[A-Z0-9 ]{1,40}-----)/;
const CERTIFICATE = /^CERTIFICATE-----([A-Za-z0-9+/=\s]*)-----END CERTIFICATE-----/;

/** PEM text, reduced to its certificates. Text between them is a comment, as it is to OpenSSL. */
export const trustedCAs = z.string().transform((text, context) => {
  const blocks = text.split(BLOCK_START).slice(1);
  const certificates = blocks.map(certificateIn);
  const pem = certificates.join('');
  if (text.includes('PRIVATE KEY-----')) context.addIssue(PEM_MISTAKES.privateKey);
  else if (blocks.length === 0) context.addIssue(PEM_MISTAKES.noBlock);
  else if (certificates.includes(undefined))
    for (const [index, block] of blocks.entries()) {
      if (!certificates[index]) context.addIssue(`PEM block ${index + 1} ${whyNoCertificate(block)}`);
    }
  else if (text.split('-----END ').length - 1 > blocks.length) context.addIssue(PEM_MISTAKES.noBeginLine);
  else if (pem.length > MAX_TRUSTED_KIB * 1024) context.addIssue(PEM_MISTAKES.tooLarge);
  return pem;
});

function certificateIn(block: string): string | undefined {
  const [, body = ''] = CERTIFICATE.exec(block) ?? [];
  try {
    return new X509Certificate(Buffer.from(body, 'base64')).toString();
  } catch {
    return undefined;
  }
}

function whyNoCertificate(block: string): string {
  const label = block.slice(0, block.indexOf('-----'));
  return label === 'CERTIFICATE' ? 'is a certificate that is cut short or damaged' : `is a ${label}, not a CERTIFICATE`;
}
