// Logins of a RegistryCredential, for the table of bad resources. Only dry runs see them, so no host here is called.
const KEYS = { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: 'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY' };
const ECR = '111122223333.dkr.ecr.eu-west-1.amazonaws.com';
const PROVIDER = 'projects/123/locations/global/workloadIdentityPools/k8s/providers/prod';
const GKE = 'projects/acme/locations/europe-west1/clusters/prod';
const GUID = '00000000-0000-0000-0000-00000000000a';
const secretRef = { namespace: 'default', name: 'absent' };

const ISSUERS = {
  secretRef: ['ghcr.io', secretRef],
  aws: [ECR, {}],
  google: ['europe-docker.pkg.dev', { provider: PROVIDER }],
  azure: ['acme.azurecr.io', { tenantId: GUID, clientId: GUID }],
  quay: ['quay.io', { robot: 'acme+pull', audience: 'quay.io' }],
  artifactory: ['acme.jfrog.io', { provider: 'k8s', audience: 'jfrog' }],
  tokenExchange: ['oci.example.com', { url: 'https://id.example.com/token', audience: 'id', username: 'oidc' }],
  serviceAccountToken: ['zot.example.com', { audience: 'zot' }],
};

const loginOf = (issuer, fields = {}) => ({
  registries: [ISSUERS[issuer][0]],
  [issuer]: { ...ISSUERS[issuer][1], ...fields },
});
const loginFor = (issuer, ...registries) => ({ ...loginOf(issuer), registries });
const badFields = (issuer, ...rows) => rows.map(([field, value]) => [loginOf(issuer, { [field]: value }), field]);
const badRegistries = (issuer, ...entries) => entries.map((entry) => [loginFor(issuer, entry), 'registries']);

export const GOOD_LOGINS = [
  ...Object.keys(ISSUERS).map((issuer) => loginOf(issuer)),
  { secretRef, verify: 'acme/app:1' },
  loginFor('secretRef', 'https://index.docker.io/v1/', 'localhost', 'registry:5000', '[::1]:5000', 'ghcr.io/acme/'),
  loginFor('aws', `https://${ECR}/`, `${ECR}/team`, 'public.ecr.aws', '111122223333.dkr-ecr.eu-west-1.on.aws'),
  loginFor('google', 'gcr.io', 'eu.gcr.io/acme', 'https://us-central1-docker.pkg.dev'),
  loginFor('azure', 'acme.azurecr.cn', 'acme.westeurope.geo.azurecr.io'),
  loginOf('aws', KEYS),
  loginOf('aws', { secretRef, roleArn: 'arn:aws:iam::111122223333:role/pull', externalId: 'ours' }),
  loginOf('google', { provider: undefined, gkeCluster: GKE, serviceAccount: 'pull@acme.iam.gserviceaccount.com' }),
  loginOf('tokenExchange', { parameters: { scope: 'openid' }, clientSecretRef: secretRef }),
];

/** Each with what its refusal names. */
export const BAD_LOGINS = [
  [{ registries: ['ghcr.io'] }, 'exactly one of'],
  [{ ...loginOf('quay'), secretRef }, 'exactly one of'],
  [{ ...loginOf('quay'), registries: undefined }, 'registries'],
  // Dropping this null would deliver every login of the source.
  [{ secretRef, registries: null }, 'registries'],
  [loginFor('secretRef'), 'registries'],
  [loginFor('secretRef', ...Array.from({ length: 65 }, (_, index) => `r${index}.example.com`)), 'registries'],
  [{ secretRef, verify: 'acme/app 1' }, 'verify'],
  [{ secretRef, registry: 'ghcr.io' }, 'registry'],
  ...badRegistries('secretRef', 'GHCR.io', 'ghcr', '*.ghcr.io', 'http://ghcr.io', 'ghcr.io/acme/app:1', 'me@ghcr.io'),
  ...badRegistries('aws', 'ghcr.io', `${ECR}:8443`, `example.com/${ECR}`),
  ...badRegistries('google', 'ghcr.io', 'gcr.io.example.com', 'notgcr.io', 'example.com/gcr.io', 'gcr.io:8443'),
  ...badRegistries('azure', 'azurecr.io', 'acme.azurecr.io.example.com', 'gcr.io'),
  ...badFields('secretRef', ['namespace', undefined], ['name', 'Hub']),
  ...badFields('aws', ['region', 'Ireland'], ['roleArn', 'pull'], ['externalId', 'ours']),
  [loginOf('aws', { accessKeyId: KEYS.accessKeyId }), 'secretAccessKey'],
  [loginOf('aws', { ...KEYS, accessKeyId: 'short' }), 'accessKeyId'],
  [loginOf('aws', { ...KEYS, secretAccessKey: 'short' }), 'secretAccessKey'],
  [loginOf('aws', { ...KEYS, secretRef }), 'secretRef'],
  ...badFields('google', ['provider', undefined], ['provider', 'prod'], ['gkeCluster', GKE], ['serviceAccount', 'a/b']),
  ...badFields('azure', ['tenantId', '../common'], ['clientId', 'pull'], ['audience', 'api']),
  ...badFields('quay', ['robot', 'pull'], ['audience', undefined], ['audience', '']),
  ...badFields('artifactory', ['provider', undefined], ['url', 'http://acme.jfrog.io'], ['projectKey', 'a b']),
  ...badFields(
    'tokenExchange',
    ['url', 'https://me:pw@id.example.com/token'],
    ['url', 'https://id.example.com/token#a'],
    ['username', 'a:b'],
    ['subjectTokenType', 'saml2'],
    ['parameters', Object.fromEntries(Array.from({ length: 17 }, (_, index) => [`p${index}`, 'a']))],
    ['clientSecretRef', { name: 'client' }],
  ),
  ...badFields('serviceAccountToken', ['audience', ''], ['expirationSeconds', 599], ['expirationSeconds', 172_801]),
];
