import * as pulumi from '@pulumi/pulumi';
import { STS_AUDIENCE } from '../../operator/api/aws.ts';
import type { AwsAccount } from './account.ts';
import type { EcrPullRoleArgs, OidcTrust } from './args.ts';
import { loadAws } from './aws.ts';
import { issuerUrl } from './formats.ts';
import { oidcTrustPolicy, podIdentityTrustPolicy } from './policies.ts';

/** The role's trust policy. If it needs an OIDC provider that the user does not have, this creates it. */
export function trustPolicyFor(
  name: string,
  {
    trust,
    namespace,
    serviceAccount,
    tags,
  }: EcrPullRoleArgs & { readonly namespace: string; readonly serviceAccount: string },
  account: pulumi.Output<AwsAccount>,
  opts: pulumi.CustomResourceOptions,
): pulumi.Output<string> {
  if (trust.podIdentity) {
    return pulumi
      .all([account, trust.podIdentity.clusterName])
      .apply((resolved) => podIdentityTrustPolicy(...resolved, namespace));
  }
  const oidc = trust.oidc as OidcTrust;
  // Derived from the account, which resolves only after the arguments are validated.
  const url = pulumi.all([account, oidc.issuer]).apply(([, issuer]) => issuerUrl(issuer));
  const provider = { url, clientIdLists: [STS_AUDIENCE], tags };
  const providerArn = oidc.providerArn ?? new (loadAws().iam.OpenIdConnectProvider)(name, provider, opts).arn;
  return pulumi.all([providerArn, url]).apply(([arn]) => oidcTrustPolicy(arn, namespace, serviceAccount));
}
