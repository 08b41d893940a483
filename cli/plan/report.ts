// What `keyferry plan` finds. `-o json` prints it as it is.

/** A resource is named `Kind/name`, or `Kind/namespace/name`. */
export interface PlannedResource {
  readonly resource: string;
  /** `unknown` if the caller may not see the one in the cluster. */
  readonly action: 'create' | 'update' | 'unknown';
  /** The fields of the spec that differ. Never their values, which may be keys. */
  readonly fields?: readonly string[];
}

export type SecretAction =
  | 'create'
  /** A stranger's Secret becomes keyferry's. */
  | 'adopt'
  /** It passes from one resource to another. */
  | 'takeOver'
  /** It gains or loses a registry. */
  | 'update'
  | 'delete'
  /** It stays fresh under a former name, until nothing lists it. */
  | 'retire'
  /** It stays, without keyferry's marks. */
  | 'release'
  /** It is no longer wanted or renewed, and stays as it is. */
  | 'keep'
  /** It is wanted, and is not written. */
  | 'skip';

export interface PlannedSecret {
  readonly action: SecretAction;
  readonly namespace: string;
  readonly name: string;
  readonly resource: string;
  readonly note?: string | undefined;
  /** The running pods that list it, and have an image from a registry that it would stop serving. */
  readonly pods?: readonly string[];
  /** The other running pods that list it. */
  readonly otherPods?: readonly string[];
}

export interface PlannedProject {
  readonly resource: string;
  readonly namespace: string;
  /** Undefined while the setting clusterId is not known. */
  readonly project: string | undefined;
}

/** An image of running pods that new pods would pull from elsewhere. */
export interface PlannedImage {
  /** As the pods were written. */
  readonly image: string;
  readonly from: string;
  readonly to: string;
  /** Whose route it would take, or else no longer take. */
  readonly resource: string;
  /** True if the rule applies only if its registry has the image, which is not asked. */
  readonly checksUpstream: boolean;
  /** As `namespace/name`. */
  readonly pods: string[];
}

export interface PlanEffects {
  readonly secrets: PlannedSecret[];
  readonly projects: PlannedProject[];
  readonly images: PlannedImage[];
}

export interface Unseen {
  /** The request that was refused, such as `list pods`. */
  readonly request: string;
  /** The namespaces in which it was allowed. */
  readonly except: readonly string[];
  readonly consequence: string;
}

export interface PlanReport extends PlanEffects {
  /** `incomplete` whenever something is unseen, whatever else was found. */
  readonly result: 'unchanged' | 'changed' | 'incomplete';
  /** Absent if the files leave the operator's settings as they are. */
  readonly install?: Omit<PlannedResource, 'resource'> | undefined;
  readonly resources: readonly PlannedResource[];
  /** The resources that the files do not hold, and what pruning them after the apply would do. */
  readonly ifPruned: PlanEffects & { readonly resources: readonly string[] };
  readonly warnings: readonly string[];
  readonly unseen: readonly Unseen[];
}
