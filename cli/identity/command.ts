import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_NAMESPACE } from '../../operator/api/names.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import { type Cluster, type ClusterOptions, parseNamespace, withCluster, withNamespaceOption } from '../cluster.ts';
import { findOperatorNamespace } from '../installation.ts';
import { type OutputOptions, plain, print, withOutputOption } from '../output.ts';
import { parseResourceName, readResource, type ResourceName } from '../resource.ts';
import { formatTable } from '../table.ts';
import { type ClusterIssuer, reachabilityWarnings, readIssuer } from './discovery.ts';
import { identityOfLogin, type LoginIdentity, LOGINS_BY_KIND, operatorSubjects } from './subjects.ts';
import { type SubjectUse, subjectUses } from './subjects.ts';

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
    .argument('[KIND/NAME]', "such as regcred/pull, for each login's subject and audience", parseCredentialName)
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
  const issuer = await readIssuer(cluster);
  if (options.jwks) return console.log(JSON.stringify(issuer.jwks, undefined, 2));

  const logins = named && LOGINS_BY_KIND[named.type.kind]?.((await readResource(cluster, named)).spec);
  const { namespace, doubt } = await chooseNamespace(cluster, options);
  const subjectOf = operatorSubjects(namespace);
  const report: IdentityReport = {
    ...issuer,
    subjects: subjectUses(subjectOf),
    logins: logins?.map((login) => identityOfLogin(login, subjectOf)),
    warnings: [...(doubt ? [doubt] : []), ...reachabilityWarnings(issuer)],
  };
  print(options, report, () => describe(report));
  for (const warning of report.warnings) console.error(`Warning: ${plain(warning)}`);
}

async function chooseNamespace(
  { client }: Cluster,
  { operatorNamespace }: IdentityOptions,
): Promise<{ namespace: string; doubt?: string }> {
  const assumed = (cause: string): { namespace: string; doubt: string } => ({
    namespace: DEFAULT_NAMESPACE,
    doubt: `${cause}, so the subjects assume the namespace ${DEFAULT_NAMESPACE}. For another, pass --operator-namespace.`,
  });
  try {
    const namespace = operatorNamespace ?? (await findOperatorNamespace(client));
    return namespace === undefined ? assumed('keyferry is not installed') : { namespace };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return assumed('You may not read where keyferry is installed');
  }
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

function cellsOf({ registries, issuer, subject = '<none>', audience = '<none>' }: LoginIdentity): string[] {
  return [registries.join(',') || '<default>', issuer, subject, audience];
}
