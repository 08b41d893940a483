// What runs of Flux and Argo CD showed that the manifests and the documented recipes need.
import { App, Chart } from 'cdk8s';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { Keyferry } from '../../constructs/index.ts';
import { codeBlocks } from '../support/docs.ts';

const recipes = codeBlocks('docs/gitops.md', 'yaml').flatMap((block) =>
  parseAllDocuments(block).map((document) => document.toJS()),
);
const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);

function synth(props = {}) {
  const chart = new Chart(new App(), 'chart');
  new Keyferry(chart, 'operator', props);
  return chart.toJson();
}

test('Flux prunes everything but the CRDs, which would take their resources with them', () => {
  const objects = synth({ features: { tenantCredentials: true, serviceBinding: true } });
  const kept = objects.filter(
    ({ metadata }) => metadata.annotations?.['kustomize.toolkit.fluxcd.io/prune'] === 'disabled',
  );
  expect(kept).toEqual(ofKind(objects, 'CustomResourceDefinition'));
});

// Flux deletes custom resources first, and the operator removes their Secrets before it is stopped.
test('deleting the documented Kustomization or Application deletes no resource', () => {
  expect(ofKind(recipes, 'Kustomization').map(({ spec }) => spec.deletionPolicy)).toEqual(['Orphan']);
  expect(ofKind(recipes, 'Application').map(({ metadata }) => metadata.finalizers)).toEqual([undefined, undefined]);
});

test("the documented Kustomization waits for the operator's Deployment", () => {
  const [{ apiVersion, kind, metadata }] = ofKind(synth(), 'Deployment');
  const [{ spec }] = ofKind(recipes, 'Kustomization');
  expect(spec.healthChecks).toEqual([{ apiVersion, kind, name: metadata.name, namespace: metadata.namespace }]);
});

// Argo CD leaves missing objects out of an Application's health, so a later wave would start before the operator.
test('the documented health check for an Application waits for its sync', () => {
  const { data } = recipes.find((recipe) => recipe.data);
  expect(data['resource.customizations.health.argoproj.io_Application']).toContain('sync.status == "Synced"');
});
