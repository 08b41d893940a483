import { type Command, InvalidArgumentError, Option } from 'commander';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { DEFAULT_NAMESPACE } from '../../operator/api/names.ts';
import { type Cluster, type ClusterOptions, parseNamespace, withCluster, withNamespaceOption } from '../cluster.ts';
import { type OutputOptions, plain, print, withOutputOption } from '../output.ts';
import { parseResourceName, readResource, type ResourceName } from '../resource.ts';
import { formatTable } from '../table.ts';
import { findOperatorSubjects, findTenantSubjects } from './accounts.ts';
import { type ClusterIssuer, reachabilityWarnings, readIssuer, readIssuerAsTenant } from './discovery.ts';
import { identityOfLogin, type LoginIdentity, LOGINS_BY_KIND, type SubjectUse, subjectUses } from './subjects.ts';

interface IdentityOptions extends ClusterOptions, OutputOptions {
  readonly jwks?: boolean;
  readonly operatorNamespace?: string;
}

interface IdentityReport extends ClusterIssuer {
  readonly subjects: readonly SubjectUse[];
  /** Those of the resource that was named. */
  readonly logins: readonly LoginIdentity[] | undefined;
  readonly warnings: readonly string[];
}

export function addIdentity(program: Command): void {
  withOutputOption(withNamespaceOption(program.command('identity')))
    .description('print the issuer, subjects and keys that a registry or a cloud must trust')
    .argument(
      '[KIND/NAME]',
      "such as regcred/pull or ips/pull, for each login's subject and audience",
      parseCredentialName,
    )
    .addOption(new Option('--jwks', 'print only the public keys, as a JSON Web Key Set').conflicts('output'))
    .option(
      '--operator-namespace <name>',
      `where the operator runs, or will (default: where it is installed, or ${DEFAULT_NAMESPACE})`,
      parseNamespace,
    )
    .action((named: ResourceName | undefined, options: IdentityOptions) =>
      withCluster(options, (cluster) => showIdentity(cluster, named, options)),
    );
}

function parseCredentialName(text: string): ResourceName {
  const named = parseResourceName(text);
  if (named.type.kind in LOGINS_BY_KIND) return named;
  throw new InvalidArgumentError(`It must be of a kind that logs in: ${Object.keys(LOGINS_BY_KIND).join(', ')}.`);
}

async function showIdentity(
  cluster: Cluster,
  named: ResourceName | undefined,
  options: IdentityOptions,
): Promise<void> {
  const isForTenant = named
    ? named.type === IMAGE_PULL_SECRET
    : options.namespace !== undefined && !options.operatorNamespace;
  const issuer = await (isForTenant ? readIssuerAsTenant : readIssuer)(cluster);
  if (options.jwks) return console.log(JSON.stringify(issuer.jwks, undefined, 2));

  const resource = named && (await readResource(cluster, named));
  const logins = named && resource && LOGINS_BY_KIND[named.type.kind]?.(resource);
  const { subjects, warnings } = isForTenant
    ? await findTenantSubjects(cluster, resource)
    : await findOperatorSubjects(cluster, options);
  const report: IdentityReport = {
    ...issuer,
    subjects: subjects.flatMap(subjectUses),
    logins: logins?.map((login) => identityOfLogin(login, (name) => subjects[0]?.(name))),
    warnings: [...warnings, ...reachabilityWarnings(issuer)],
  };
  print(options, report, () => describe(report));
  for (const warning of report.warnings) console.error(`Warning: ${plain(warning)}`);
}

function describe({ issuer, discoveryUrl, jwksUri, jwks, subjects, logins }: IdentityReport): string {
  const keys = jwks.keys.map(({ kid, alg }) => [kid, alg && `(${alg})`].filter(Boolean).join(' '));
  const addresses = [
    ['Issuer', issuer],
    ['Discovery', discoveryUrl],
    ['JWKS', jwksUri],
    ['Keys', `${keys.join(', ')}; --jwks prints them`],
  ];
  const who = logins
    ? [['REGISTRIES', 'ISSUER', 'SUBJECT', 'AUDIENCE'], ...logins.map(cellsOf)]
    : [['SUBJECT', 'USED BY'], ...subjects.map(({ subject, issuers }) => [subject, issuers.join(', ')])];
  return [addresses, who].map((rows) => formatTable(rows.map((row) => row.map(plain)))).join('\n\n');
}

function cellsOf({ registries, issuer, subject, audience }: LoginIdentity): string[] {
  return [
    registries.join(',') || '<default>',
    issuer,
    subject ?? '<none>',
    audience ?? (subject ? '<unknown>' : '<none>'),
  ];
}
