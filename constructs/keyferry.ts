import { ApiObject, type ApiObjectProps } from 'cdk8s';
import { Construct } from 'constructs';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import { readBundle } from './bundle.ts';
import { childIdOf } from './child-ids.ts';
import { evaluate, OWN_NAMESPACE } from './expressions/expression.ts';
import { ifElse, merge } from './expressions/operators.ts';
import type { KeyferryProps } from './generated/props.ts';
import { installSettings } from './install-settings.ts';
import { labelsWith, markClusterScoped, POD_SECURITY_LABEL } from './metadata.ts';
import { parseOrExplain } from './mistakes.ts';
import { operatorObjects } from './operator-objects.ts';
import { needsHost } from './settings.ts';

const NAMESPACE = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: {
    name: OWN_NAMESPACE,
    labels: merge({ [POD_SECURITY_LABEL]: ifElse(needsHost, 'privileged', 'restricted') }, labelsWith()),
  },
  spec: {},
};

/** The keyferry operator, with all that it needs. A cluster has one. */
export class Keyferry extends Construct {
  /** Where the operator runs. */
  readonly namespace: string;

  constructor(scope: Construct, id: string, props: KeyferryProps = {}) {
    super(scope, id);
    const settings = parseOrExplain(installSettings, props, `Keyferry "${id}"`);
    this.namespace = settings.namespace;

    const objects = [
      ...(settings.createNamespace === false ? [] : [NAMESPACE]),
      ...Object.values(operatorObjects(readBundle())).flat(),
    ];
    for (const object of evaluate<object[]>(objects, settings) as ApiObjectProps[]) {
      const construct = new ApiObject(this, childIdOf(object), object);
      if (object.metadata?.namespace === undefined) markClusterScoped(construct);
    }
    this.node.addValidation({ validate: () => this.#findMisplacedTenants() });
  }

  /** An app with several operators is for several clusters, and does not say which resource goes to which. */
  #findMisplacedTenants(): string[] {
    const all = this.node.root.node.findAll();
    if (all.some((one) => one instanceof Keyferry && one !== this)) return [];
    return all
      .filter((one) => ApiObject.isApiObject(one))
      .filter(({ kind, metadata }) => kind === IMAGE_PULL_SECRET.kind && metadata.namespace === this.namespace)
      .map(({ node }) => `ImagePullSecret "${node.id}" is in the operator's namespace; use a RegistryCredential there`);
  }
}
