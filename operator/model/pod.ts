import type { StringMap } from './objects.ts';

interface Container {
  readonly name: string;
  readonly image?: string;
  readonly imagePullPolicy?: string;
  readonly volumeMounts?: readonly { readonly name: string }[];
}

export interface Pod {
  readonly metadata: { readonly labels?: StringMap; readonly annotations?: StringMap };
  readonly status?: { readonly phase?: string };
  readonly spec: {
    readonly containers?: readonly Container[] | null;
    readonly initContainers?: readonly Container[];
    readonly ephemeralContainers?: readonly Container[];
    readonly volumes?: readonly {
      readonly name: string;
      readonly image?: { readonly reference?: string; readonly pullPolicy?: string };
    }[];
    readonly serviceAccountName?: string;
    readonly imagePullSecrets?: readonly { readonly name?: string }[];
  };
}

export function accountNameOf({ spec }: Pod): string {
  return spec.serviceAccountName || 'default';
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}
