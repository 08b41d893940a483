// Generated from the zod schemas by `npm run docs`. Do not edit.

export type AwsEcrCredentialSpec = {
  /** How to authenticate to AWS. Without keys, the operator's identity is used. */
  awsAccess: {
    /** The region of the default registry, and of the STS calls. */
    region: string;
    /** An access key ID, plain or base64. */
    accessKeyId?: string | undefined;
    /** The secret access key, plain or base64. */
    secretAccessKey?: string | undefined;
    /** A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN. */
    secretRef?:
      | {
          /** The Secret's namespace. */
          namespace: string;
          /** The Secret's name. */
          name: string;
        }
      | undefined;
    /** A role to assume, using the keys or the operator's identity. */
    roleArn?: string | undefined;
    /** The external ID that the role's trust policy requires. */
    externalId?: string | undefined;
    /**
     * Gives the token all of the identity's permissions.
     * @default - an assumed role's token cannot push
     */
    allowPush?: boolean | undefined;
  };
  /**
   * The ECR hosts to log in to.
   * @default - the identity's own registry in awsAccess.region
   */
  registries?: string[] | undefined;
  /** The name of the pull Secret in each namespace. */
  secretName: string;
  /** Selects namespaces by name or glob. "\*" matches any characters and "?" matches one. */
  namespaces?: string[] | undefined;
  /** Selects more namespaces by label. If unset, it matches none; {} matches all. */
  namespaceSelector?:
    | {
        /** Labels that must all be present, with these values. */
        matchLabels?: Record<string, string> | undefined;
        /** Requirements that must all hold. */
        matchExpressions?:
          | {
              /** The label to look at. */
              key: string;
              /** How the label relates to the values. */
              operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
              /** The values for In and NotIn. */
              values?: string[] | undefined;
            }[]
          | undefined;
      }
    | undefined;
  /** Names or globs of namespaces to exclude, even if selected. */
  excludeNamespaces?: string[] | undefined;
  /**
   * Names or globs of the ServiceAccounts to add the Secret to. [] means none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over an existing pull Secret of the same name.
   * @default false
   */
  adopt?: boolean | undefined;
  /** Also writes Argo CD's Secrets for each registry, for Helm charts and oci:// sources. */
  argoCD?:
    | {
        /** The namespace that Argo CD runs in. */
        namespace: string;
      }
    | undefined;
  /**
   * With Retain, deleting this resource leaves its Secrets and ServiceAccount entries in place, unmanaged.
   * @default 'Delete'
   */
  deletionPolicy?: 'Delete' | 'Retain' | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type RegistryCredentialSpec = {
  /** The credentials in the Secret. Each has exactly one issuer, and is renewed independently. */
  logins: {
    /** The registries, as host[:port][/path]. Optional with secretRef: the default is all in that pull Secret. */
    registries?: string[] | undefined;
    /** A private image to test new credentials on, before they replace working ones. */
    verify?: string | undefined;
    /** Copies credentials from a pull Secret, or from a Secret with the keys username and password. */
    secretRef?:
      | {
          /** The Secret's namespace. */
          namespace: string;
          /** The Secret's name. */
          name: string;
        }
      | undefined;
    /** Amazon ECR. Without keys, the operator's identity is used. */
    aws?:
      | {
          /**
           * The region of the STS calls.
           * @default - the registry's
           */
          region?: string | undefined;
          /** An access key ID, plain or base64. */
          accessKeyId?: string | undefined;
          /** The secret access key, plain or base64. */
          secretAccessKey?: string | undefined;
          /** A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN. */
          secretRef?:
            | {
                /** The Secret's namespace. */
                namespace: string;
                /** The Secret's name. */
                name: string;
              }
            | undefined;
          /** A role to assume, using the keys or the operator's identity. */
          roleArn?: string | undefined;
          /** The external ID that the role's trust policy requires. */
          externalId?: string | undefined;
          /**
           * Gives the token all of the identity's permissions.
           * @default - an assumed role's token cannot push
           */
          allowPush?: boolean | undefined;
        }
      | undefined;
    /** Google Artifact Registry, by workload identity. */
    google?:
      | {
          /** The workload identity provider that trusts this cluster. */
          provider?: string | undefined;
          /** On GKE with Workload Identity: this cluster, instead of a provider. */
          gkeCluster?: string | undefined;
          /** A Google service account to impersonate. */
          serviceAccount?: string | undefined;
        }
      | undefined;
    /** Azure Container Registry, by a federated credential. */
    azure?:
      | {
          /** The Microsoft Entra tenant. */
          tenantId: string;
          /** The client id of the managed identity or application. */
          clientId: string;
          /**
           * The audience of the identity's federated credential.
           * @default 'api://AzureADTokenExchange'
           */
          audience?:
            | 'api://AzureADTokenExchange'
            | 'api://AzureADTokenExchangeChina'
            | 'api://AzureADTokenExchangeUSGov'
            | undefined;
        }
      | undefined;
    /** Quay, by robot federation. */
    quay?:
      | {
          /** The robot account that trusts this cluster. */
          robot: string;
          /** The audience that the provider expects in the ServiceAccount token. */
          audience: string;
        }
      | undefined;
    /** JFrog Artifactory, by an OIDC integration. */
    artifactory?:
      | {
          /** The name of the platform's OIDC integration. */
          provider: string;
          /** The audience that the provider expects in the ServiceAccount token. */
          audience: string;
          /**
           * The platform's address.
           * @default - the host of the first registry
           */
          url?: string | undefined;
          /** The project, if the identity mapping belongs to one. */
          projectKey?: string | undefined;
        }
      | undefined;
    /** Any service that exchanges tokens by RFC 8693. */
    tokenExchange?:
      | {
          /** The token endpoint. */
          url: string;
          /** The audience that the provider expects in the ServiceAccount token. */
          audience: string;
          /** The username to send to the registry with the token. */
          username: string;
          /**
           * The subject_token_type that the endpoint expects.
           * @default 'jwt'
           */
          subjectTokenType?: 'jwt' | 'id_token' | 'access_token' | undefined;
          /** Extra request parameters, such as scope, audience, resource or client_id. */
          parameters?: Record<string, string> | undefined;
          /** A Secret with the keys client_id and client_secret, if the endpoint requires client authentication. */
          clientSecretRef?:
            | {
                /** The Secret's namespace. */
                namespace: string;
                /** The Secret's name. */
                name: string;
              }
            | undefined;
        }
      | undefined;
    /** A registry that takes a ServiceAccount token as the password, such as zot. */
    serviceAccountToken?:
      | {
          /** The audience that the provider expects in the ServiceAccount token. */
          audience: string;
          /**
           * The username to send with the token.
           * @default 'keyferry'
           */
          username?: string | undefined;
          /**
           * How long each token lasts. The API server may shorten that.
           * @default 3600
           */
          expirationSeconds?: number | undefined;
        }
      | undefined;
  }[];
  /** The name of the pull Secret in each namespace. */
  secretName: string;
  /** Selects namespaces by name or glob. "\*" matches any characters and "?" matches one. */
  namespaces?: string[] | undefined;
  /** Selects more namespaces by label. If unset, it matches none; {} matches all. */
  namespaceSelector?:
    | {
        /** Labels that must all be present, with these values. */
        matchLabels?: Record<string, string> | undefined;
        /** Requirements that must all hold. */
        matchExpressions?:
          | {
              /** The label to look at. */
              key: string;
              /** How the label relates to the values. */
              operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
              /** The values for In and NotIn. */
              values?: string[] | undefined;
            }[]
          | undefined;
      }
    | undefined;
  /** Names or globs of namespaces to exclude, even if selected. */
  excludeNamespaces?: string[] | undefined;
  /**
   * Names or globs of the ServiceAccounts to add the Secret to. [] means none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over an existing pull Secret of the same name.
   * @default false
   */
  adopt?: boolean | undefined;
  /** Also writes Argo CD's Secrets for each registry, for Helm charts and oci:// sources. */
  argoCD?:
    | {
        /** The namespace that Argo CD runs in. */
        namespace: string;
      }
    | undefined;
  /**
   * With Retain, deleting this resource leaves its Secrets and ServiceAccount entries in place, unmanaged.
   * @default 'Delete'
   */
  deletionPolicy?: 'Delete' | 'Retain' | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ImagePullSecretSpec = {
  /**
   * The ServiceAccount to authenticate as, labelled keyferry.io/identity: allowed. Not needed for logins from
   * Secrets.
   */
  serviceAccountName?: string | undefined;
  /** The credentials in the Secret. Each has exactly one issuer, and is renewed independently. */
  logins: {
    /** The registries, as host[:port][/path]. Optional with secretRef: the default is all in that pull Secret. */
    registries?: string[] | undefined;
    /** A private image to test new credentials on, before they replace working ones. */
    verify?: string | undefined;
    /** Copies credentials from a pull Secret, or from a Secret with the keys username and password. */
    secretRef?:
      | {
          /** The name of a Secret in this namespace. */
          name: string;
        }
      | undefined;
    /** Amazon ECR, by web identity or with keys. */
    aws?:
      | {
          /**
           * The region of the STS calls.
           * @default - the registry's
           */
          region?: string | undefined;
          /** A role to assume by web identity, as serviceAccountName. */
          roleArn?: string | undefined;
          /** A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN. */
          secretRef?:
            | {
                /** The name of a Secret in this namespace. */
                name: string;
              }
            | undefined;
        }
      | undefined;
    /** Google Artifact Registry, by workload identity. */
    google?:
      | {
          /** The workload identity provider that trusts this cluster. */
          provider?: string | undefined;
          /** On GKE with Workload Identity: this cluster, instead of a provider. */
          gkeCluster?: string | undefined;
          /** A Google service account to impersonate. */
          serviceAccount?: string | undefined;
        }
      | undefined;
    /** Azure Container Registry, by a federated credential. */
    azure?:
      | {
          /** The Microsoft Entra tenant. */
          tenantId: string;
          /** The client id of the managed identity or application. */
          clientId: string;
          /**
           * The audience of the identity's federated credential.
           * @default 'api://AzureADTokenExchange'
           */
          audience?:
            | 'api://AzureADTokenExchange'
            | 'api://AzureADTokenExchangeChina'
            | 'api://AzureADTokenExchangeUSGov'
            | undefined;
        }
      | undefined;
    /** Quay, by robot federation. */
    quay?:
      | {
          /** The robot account that trusts this cluster. */
          robot: string;
          /** @default - the audience set for this host in tenantRegistries */
          audience?: string | undefined;
        }
      | undefined;
    /** JFrog Artifactory, by an OIDC integration. */
    artifactory?:
      | {
          /** The name of the platform's OIDC integration. */
          provider: string;
          /** @default - the audience set for this host in tenantRegistries */
          audience?: string | undefined;
          /**
           * The platform's address.
           * @default - the host of the first registry
           */
          url?: string | undefined;
          /** The project, if the identity mapping belongs to one. */
          projectKey?: string | undefined;
        }
      | undefined;
    /** Any service that exchanges tokens by RFC 8693. */
    tokenExchange?:
      | {
          /** The token endpoint. */
          url: string;
          /** @default - the audience set for this host in tenantRegistries */
          audience?: string | undefined;
          /** The username to send to the registry with the token. */
          username: string;
          /**
           * The subject_token_type that the endpoint expects.
           * @default 'jwt'
           */
          subjectTokenType?: 'jwt' | 'id_token' | 'access_token' | undefined;
          /** Extra request parameters, such as scope, audience, resource or client_id. */
          parameters?: Record<string, string> | undefined;
          /** A Secret with the keys client_id and client_secret, if the endpoint requires client authentication. */
          clientSecretRef?:
            | {
                /** The name of a Secret in this namespace. */
                name: string;
              }
            | undefined;
        }
      | undefined;
    /** A registry that takes a ServiceAccount token as the password, such as zot. */
    serviceAccountToken?:
      | {
          /** @default - the audience set for this host in tenantRegistries */
          audience?: string | undefined;
          /**
           * The username to send with the token.
           * @default 'keyferry'
           */
          username?: string | undefined;
          /**
           * How long each token lasts. The API server may shorten that.
           * @default 3600
           */
          expirationSeconds?: number | undefined;
        }
      | undefined;
  }[];
  /**
   * The name of the pull Secret.
   * @default - this resource's
   */
  secretName?: string | undefined;
  /**
   * Names or globs of the ServiceAccounts to add the Secret to. [] means none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over an existing pull Secret of the same name.
   * @default false
   */
  adopt?: boolean | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type HarborServerConfigurationSpec = {
  /** Harbor's host[:port] or URL, as written in images. The default scheme is HTTPS. */
  serverURL: string;
  /** PEM certificates to trust in addition to the system's. */
  caBundle?: string | undefined;
  /**
   * Skips verifying Harbor's certificate. Prefer caBundle.
   * @default false
   */
  inSecure?: boolean | undefined;
  /** A Secret with the keys accessKey and accessSecret: a Harbor user or system robot, and its password. */
  accessCredential: {
    /** The Secret's namespace. */
    namespace: string;
    /** The Secret's name. */
    accessSecretRef: string;
  };
  /** Ignored. keyferry detects Harbor's version. */
  version?: string | undefined;
  /**
   * Serves every namespace that names no server, except kube-\* and the operator's.
   * @default false
   */
  default?: boolean | undefined;
  /**
   * The namespaces that may use this server.
   * @default - all
   */
  namespaceSelector?:
    | {
        /** Labels that must all be present, with these values. */
        matchLabels?: Record<string, string> | undefined;
        /** Requirements that must all hold. */
        matchExpressions?:
          | {
              /** The label to look at. */
              key: string;
              /** How the label relates to the values. */
              operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
              /** The values for In and NotIn. */
              values?: string[] | undefined;
            }[]
          | undefined;
      }
    | undefined;
  /**
   * The lifetime of a new robot. It is rotated halfway through.
   * @default 30
   */
  robotDurationDays?: number | undefined;
  /**
   * Creates a private project for each namespace that names none.
   * @default true
   */
  createProjects?: boolean | undefined;
  /** Names or globs of existing projects that namespaces may use. {namespace} stands for the namespace's name. */
  allowedProjects?: string[] | undefined;
  /** Harbor users who may own a namespace's generated project, besides admin and the accessCredential user. */
  trustedOwners?: string[] | undefined;
  /**
   * The namespaces in which images without a registry host are rewritten to the namespace's project.
   * @default 'Annotated'
   */
  projectRewrite?: 'Annotated' | 'All' | 'Never' | undefined;
  /** Proxy caches, each as "\<RE2 for a registry host>,\<project>". Every served namespace can pull from them. */
  rules?: string[] | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type PullSecretBindingSpec = {
  /** The name of the HarborServerConfiguration. */
  harborServerConfig: string;
  /** The Harbor project's ID. Informational only. */
  projectId: string;
  /** The Harbor robot's ID. Informational only. */
  robotId: string;
  /** The ServiceAccount to add the Secret to, or "\*" for all in this namespace. */
  serviceAccount: string;
  /**
   * The pull Secret in this namespace.
   * @default - harbor-<harborServerConfig>
   */
  secretName?: string | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ImageRewriteRuleSpec = {
  /** RE2 patterns. One must match the normalised image reference, such as docker.io/library/redis:7. */
  matches: string[];
  /** RE2 patterns for images to leave unchanged. */
  excludes?: string[] | undefined;
  /** The host, with an optional path, that replaces the image's host. */
  replace: string;
  /**
   * Higher priorities are tried first. Ties are ordered by name.
   * @default 0
   */
  priority?: number | undefined;
  /**
   * The namespaces in which the rule applies.
   * @default - all
   */
  namespaceSelector?:
    | {
        /** Labels that must all be present, with these values. */
        matchLabels?: Record<string, string> | undefined;
        /** Requirements that must all hold. */
        matchExpressions?:
          | {
              /** The label to look at. */
              key: string;
              /** How the label relates to the values. */
              operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
              /** The values for In and NotIn. */
              values?: string[] | undefined;
            }[]
          | undefined;
      }
    | undefined;
  /**
   * A Secret to add to pods that this rule rewrites.
   * @default - keyferry's own for the new image, if the namespace has one
   */
  imagePullSecret?: string | undefined;
  /**
   * Applies the rule only if the registry has the rewritten image.
   * @default false
   */
  checkUpstream?: boolean | undefined;
  /**
   * With checkUpstream: an image index must hold all of these. A single manifest always passes.
   * @default ['linux/amd64']
   */
  platforms?: string[] | undefined;
  /**
   * Stops the rule from rewriting.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type SecretSyncSpec = {
  /** Selects clusters in this namespace by label. It must not be empty, and cannot be changed. */
  clusterSelector: {
    /** Labels that must all be present, with these values. */
    matchLabels?: Record<string, string> | undefined;
    /** Requirements that must all hold. */
    matchExpressions?:
      | {
          /** The label to look at. */
          key: string;
          /** How the label relates to the values. */
          operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
          /** The values for In and NotIn. */
          values?: string[] | undefined;
        }[]
      | undefined;
  };
  /** The Secret to copy, in this namespace. */
  secretRef: {
    /** The name of the Secret and of its copies. */
    name: string;
  };
  /**
   * Where the copy goes in each cluster.
   * @default - the source's namespace. It is created if it is missing
   */
  targetNamespace?: string | undefined;
  /**
   * How often each copy is checked for drift. At least 1s.
   * @default '5m'
   */
  interval?: string | undefined;
  /**
   * What happens to a copy when this resource is deleted, its cluster stops matching, or the target changes.
   * @default 'Retain'
   */
  deletionPolicy?: 'Retain' | 'Delete' | undefined;
  /**
   * Pauses reconciliation: nothing is renewed, repaired or removed.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ServiceBindingSpec = {
  /**
   * The directory under $SERVICE_BINDING_ROOT.
   * @default - the binding's name
   */
  name?: string | undefined;
  /** Overrides the Secret's key "type". */
  type?: string | undefined;
  /** Overrides the Secret's key "provider". */
  provider?: string | undefined;
  /** A Secret, or a provisioned service that names one in .status.binding.name, in this namespace. */
  service: {
    /** Its API version. */
    apiVersion: string;
    /** Its kind. */
    kind: string;
    /** Its name. */
    name: string;
  };
  /** The workload to bind, in this namespace. */
  workload: {
    /** Its API version. */
    apiVersion: string;
    /** Its kind. */
    kind: string;
    /** Its name. */
    name?: string | undefined;
    /** Selects workloads by label, instead of by name. */
    selector?:
      | {
          /** Labels that must all be present, with these values. */
          matchLabels?: Record<string, string> | undefined;
          /** Requirements that must all hold. */
          matchExpressions?:
            | {
                /** The label to look at. */
                key: string;
                /** How the label relates to the values. */
                operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
                /** The values for In and NotIn. */
                values?: string[] | undefined;
              }[]
            | undefined;
        }
      | undefined;
    /**
     * The containers to bind.
     * @default - all. Unknown names are ignored
     */
    containers?: string[] | undefined;
  };
  /** Keys of the Secret to also set as environment variables. */
  env?:
    | {
        /** The variable's name. */
        name: string;
        /** The Secret's key that gives its value. */
        key: string;
      }[]
    | undefined;
};

export type ClusterWorkloadResourceMappingSpec = {
  /** A mapping for each version. */
  versions: {
    /** A version of the kind, or "\*" for all that are not listed. */
    version: string;
    /**
     * A fixed path to the pod's annotations.
     * @default - .spec.template.metadata.annotations
     */
    annotations?: string | undefined;
    /**
     * Where the containers are.
     * @default - the containers and init containers of .spec.template.spec
     */
    containers?:
      | {
          /** A JSONPath that finds the containers. */
          path: string;
          /** A fixed path to a container's name. If unset, every container is bound. */
          name?: string | undefined;
          /**
           * A fixed path to its variables.
           * @default - .env
           */
          env?: string | undefined;
          /**
           * A fixed path to its mounts.
           * @default - .volumeMounts
           */
          volumeMounts?: string | undefined;
        }[]
      | undefined;
    /**
     * A fixed path to the pod's volumes.
     * @default - .spec.template.spec.volumes
     */
    volumes?: string | undefined;
  }[];
};
