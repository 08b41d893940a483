import { HARBOR_ANNOTATIONS } from '../operator/api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../operator/api/harbor.ts';
import { ANNOTATIONS, LABELS, OPERATOR_NAME } from '../operator/api/names.ts';
import { apiVersionOf, LEASE, type ResourceType } from '../operator/api/resource-type.ts';
import { HARBOR_IMAGE, IMAGE_REWRITE_RULE, MIRROR_POD_ANNOTATION, POD_WEBHOOK } from '../operator/api/rewrite.ts';
import { OWN_NAMESPACE } from './expressions/expression.ts';
import { all, when } from './expressions/operators.ts';
import { clusterMetadata } from './metadata.ts';
import { selectorsOf } from './registration.ts';
import { isOn } from './settings.ts';

const API_VERSION = 'admissionregistration.k8s.io/v1';
const NAME = `${OPERATOR_NAME}-project-images`;

const SEGMENT = '[a-z0-9]+(([.]|__?|-+)[a-z0-9]+)*';
const FIRST_SEGMENT = '[a-z0-9]+((__?|-+)[a-z0-9]+)*';
const WITHOUT_HOST = `^(${FIRST_SEGMENT}/(${SEGMENT}/)*)?${SEGMENT}(:\\w[\\w.-]{0,127})?(@sha[0-9]+:[a-f0-9]+)?$`;
/** These look the same, and are a host, or an image's id. */
const NOT_A_NAME = '^(localhost/|(sha256:)?[a-f0-9]{64}$)';

const annotation = (key: string): string => `variables.annotations[?'${key}'].orValue('').trim()`;

/** The pod's images that the webhook would send to a project. */
const IMAGE_VARIABLES = {
  images: `(object.spec.?initContainers.orValue([]) + object.spec.containers)
    .filter(c, c.imagePullPolicy != 'Never').map(c, c.image) +
    object.spec.?volumes.orValue([]).filter(v, has(v.image) && v.image.pullPolicy != 'Never').map(v, v.image.reference)`,
  projectImages: `variables.images.filter(image, image.matches(r'${WITHOUT_HOST}') &&
    !image.matches(r'${NOT_A_NAME}') && !image.matches(r'${HARBOR_IMAGE.source}'))`,
};

/**
 * Whether the namespace may have a project on the server in `params`. It follows operator/harbor/assignment.ts, but does
 * not judge the annotations: with a mistake in them, a namespace keeps the project that it had.
 */
const PROJECT_VARIABLES = {
  annotations: 'namespaceObject.metadata.?annotations.orValue({})',
  labels: 'namespaceObject.metadata.labels',
  issuer: annotation(HARBOR_ANNOTATIONS.server),
  server: `variables.issuer != '' ? variables.issuer : ${annotation(HARBOR_ANNOTATIONS.serverAlias)}`,
  project: annotation(HARBOR_ANNOTATIONS.project),
  robot: annotation(HARBOR_ANNOTATIONS.robot),
  isChosen: `variables.server == '' ? params.spec.?default.orValue(false) && !request.namespace.startsWith('kube-')
    : variables.server == params.metadata.name`,
  matchLabels: 'params.spec.?namespaceSelector.?matchLabels.orValue({})',
  isSelected: `variables.matchLabels.all(key, key in variables.labels && variables.labels[key] == variables.matchLabels[key]) &&
    params.spec.?namespaceSelector.?matchExpressions.orValue([]).all(e, e.operator in ['Exists', 'DoesNotExist']
      ? (e.key in variables.labels) == (e.operator == 'Exists')
      : (e.key in variables.labels && variables.labels[e.key] in e.?values.orValue([])) == (e.operator == 'In'))`,
  isRewritten: `params.spec.projectRewrite == 'All' || (params.spec.projectRewrite == 'Annotated' && variables.project != '')`,
  mayHaveProject: `params.spec.createProjects || variables.robot != '' || !(variables.project in ['', '*'])`,
};

/**
 * The policy may outlive rewriting: kubectl prunes nothing, and deleting a namespace leaves what is cluster-scoped. The
 * operator's rights do follow both, even if no replica runs. One variable each, as a check uses much of its cost limit.
 */
function installVariables(namespace: string): Record<string, string> {
  const on = ({ group, plural }: ResourceType): string =>
    `authorizer.serviceAccount('${namespace}', '${OPERATOR_NAME}').group('${group}').resource('${plural}')`;
  return {
    isInstalled: `${on(LEASE)}.namespace('${namespace}').name('${OPERATOR_NAME}').check('update').allowed()`,
    hasHarbor: `${on(HARBOR_SERVER_CONFIGURATION)}.check('watch').allowed()`,
    hasRewriting: `${on(IMAGE_REWRITE_RULE)}.check('watch').allowed()`,
    // No install grants this. Under AlwaysAllow or a broad grant, the checks above would stay true after an uninstall.
    hasBroadGrant: `${on(LEASE)}.namespace('${namespace}').name('never-granted').check('update').allowed()`,
  };
}

const IS_ADMITTED = `!(variables.isChosen && variables.isRewritten && variables.isSelected && variables.mayHaveProject &&
  size(variables.projectImages) > 0 && variables.isInstalled && variables.hasHarbor && variables.hasRewriting &&
  !variables.hasBroadGrant)`;

const MESSAGE =
  "keyferry's webhook did not see this pod, so an image with no registry host would come from Docker Hub, and not " +
  "from this namespace's Harbor project. Try again when keyferry is up (see keyferry status), write the image's " +
  `host, or label the pod ${LABELS.rewrite}: disabled`;

/** The webhook fails open. This holds back the one kind of pod that would then run a stranger's image. */
export function projectPolicy(): object[] {
  const metadata = clusterMetadata(NAME);
  const variables = { ...IMAGE_VARIABLES, ...PROJECT_VARIABLES, ...installVariables(OWN_NAMESPACE) };
  const lacks = (key: string): string => `!object.metadata.?annotations[?'${key}'].hasValue()`;
  const policy = {
    // A policy that cannot be evaluated, as when the CRD is gone, blocks nothing.
    failurePolicy: 'Ignore',
    paramKind: { apiVersion: apiVersionOf(HARBOR_SERVER_CONFIGURATION), kind: HARBOR_SERVER_CONFIGURATION.kind },
    // With the server's defaults spelt out: this field is atomic, so a diff would otherwise show them.
    matchConstraints: {
      ...selectorsOf(POD_WEBHOOK),
      matchPolicy: 'Equivalent',
      resourceRules: [
        { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'], scope: '*' },
      ],
    },
    matchConditions: [
      { name: 'unseen-by-the-webhook', expression: lacks(ANNOTATIONS.originalImages) },
      { name: 'no-mirror-pod', expression: lacks(MIRROR_POD_ANNOTATION) },
    ],
    variables: Object.entries(variables).map(([name, expression]) => ({ name, expression: inOneLine(expression) })),
    validations: [{ expression: inOneLine(IS_ADMITTED), reason: 'Forbidden', message: MESSAGE }],
  };
  const binding = {
    policyName: NAME,
    paramRef: { selector: {}, parameterNotFoundAction: 'Allow' },
    validationActions: ['Deny'],
  };
  return Object.entries({ ValidatingAdmissionPolicy: policy, ValidatingAdmissionPolicyBinding: binding }).map(
    ([kind, spec]) =>
      when(all(isOn('harbor'), isOn('imageRewrite')), { apiVersion: API_VERSION, kind, metadata, spec }),
  );
}

function inOneLine(expression: string): string {
  return expression.replaceAll(/\n\s*/g, ' ');
}
