import type { KindDeclaration } from '../operator/api/declaration.ts';
import { planInstallation } from '../operator/api/features.ts';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { apiVersionOf, CUSTOM_RESOURCE_DEFINITION, definitionName } from '../operator/api/resource-type.ts';
import { SERVICE_BINDING } from '../operator/api/service-binding.ts';
import { toStructuralSchema } from '../operator/api/structural-schema.ts';
import { crdSpecOf } from './crd-validations.ts';
import { OWN_NAMESPACE } from './expressions/expression.ts';
import { when } from './expressions/operators.ts';
import { clusterMetadata } from './metadata.ts';
import { perFeature, settings } from './settings.ts';

/** Deleting a CRD deletes its resources, tenants' too. Argo CD needs no such mark, since it tracks no CRD. */
const NEVER_PRUNED = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' };

export function definitions(): object[] {
  return perFeature(
    (features) => planInstallation(features, OWN_NAMESPACE).kinds,
    (kind) =>
      kind.group === SERVICE_BINDING.group
        ? when(settings.createServiceBindingCrds, definitionOf(kind))
        : definitionOf(kind),
  );
}

function definitionOf(declaration: KindDeclaration): object {
  return {
    apiVersion: apiVersionOf(CUSTOM_RESOURCE_DEFINITION),
    kind: CUSTOM_RESOURCE_DEFINITION.kind,
    metadata: { ...clusterMetadata(definitionName(declaration)), annotations: NEVER_PRUNED },
    // Converting a schema is most of a synth's work, so it is left undone for a feature that is off.
    get spec() {
      return specOf(declaration);
    },
  };
}

function specOf(declaration: KindDeclaration): object {
  const {
    group,
    version,
    otherVersions = [],
    kind,
    plural,
    shortNames,
    description,
    spec,
    status,
    columns,
  } = declaration;
  const { schema, rootValidations } = crdSpecOf(spec);
  if (!status && rootValidations.length > 0)
    throw new Error(`failed to define ${kind}: with no status, no rule can ratchet`);
  const openAPIV3Schema = {
    type: 'object',
    description,
    required: ['spec'],
    'x-kubernetes-validations': rootValidations.length > 0 ? rootValidations : undefined,
    properties: {
      apiVersion: { type: 'string', description: `Always ${apiVersionOf(declaration)}.` },
      kind: { type: 'string', description: `Always ${kind}.` },
      metadata: { type: 'object' },
      spec: schema,
      // Tells tools that wait for readiness that the resource has not been reconciled yet.
      status: status && { ...toStructuralSchema(status), default: { observedGeneration: -1 } },
    },
  };
  return {
    group,
    scope: declaration.scope,
    names: {
      kind,
      listKind: `${kind}List`,
      plural,
      singular: kind.toLowerCase(),
      shortNames: shortNames.length > 0 ? shortNames : undefined,
      categories: [OPERATOR_NAME],
    },
    versions: [version, ...otherVersions].map((name) => ({
      name,
      served: true,
      storage: name === version,
      schema: { openAPIV3Schema },
      subresources: status && { status: {} },
      additionalPrinterColumns: columns,
    })),
  };
}
