// Generated from the zod schemas by `npm run docs`. Do not edit.

export type AwsEcrCredentialSpec = {
  /** Who asks AWS for the token. With no keys, the operator's own identity does. */
  awsAccess: {
    /** The region of the default registry, and of the STS calls. */
    region: string;
    /** An access key id, raw or base64. */
    accessKeyId?: string | undefined;
    /** Its secret, raw or base64. */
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
    /** A role to assume, from the keys or from the operator's own identity. */
    roleArn?: string | undefined;
    /** The external id that the role's trust policy asks for. */
    externalId?: string | undefined;
    /** Leaves the token all of the identity's rights. Without it, an assumed role's token cannot push. */
    allowPush?: boolean | undefined;
  };
  /** The ECR hosts to log in to. With none, the identity's own account in awsAccess.region. */
  registries?: string[] | undefined;
  /** The name of the pull Secret in each namespace. */
  secretName: string;
  /** Selects namespaces by whole name. "\*" stands for any characters and "?" for one. */
  namespaces?: string[] | undefined;
  /** Selects namespaces by label, beside those selected by name. Absent matches none; {} matches all. */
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
  /** Names or globs that are left out, however they were selected. */
  excludeNamespaces?: string[] | undefined;
  /**
   * Names or globs of the ServiceAccounts that list the Secret. [] attaches it to none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over, in place, a pull Secret of that name that another tool wrote.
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
   * With Retain, deleting this resource leaves its Secrets and account entries, and takes its marks off them.
   * @default 'Delete'
   */
  deletionPolicy?: 'Delete' | 'Retain' | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type RegistryCredentialSpec = {
  /** What goes into the Secret. Each has exactly one issuer, and renews and fails alone. */
  logins: {
    /** Where the login is used, as host[:port][/path]. Without it, secretRef copies all that a pull Secret has. */
    registries?: string[] | undefined;
    /** A private image that a new login must be able to pull before it replaces a working one. */
    verify?: string | undefined;
    /** Copies from a pull Secret of either type, or from a Secret with the keys username and password. */
    secretRef?:
      | {
          /** The Secret's namespace. */
          namespace: string;
          /** The Secret's name. */
          name: string;
        }
      | undefined;
    /** Amazon ECR. With no keys, the operator's own identity asks. */
    aws?:
      | {
          /**
           * The region of the STS calls.
           * @default - the registry's
           */
          region?: string | undefined;
          /** An access key id, raw or base64. */
          accessKeyId?: string | undefined;
          /** Its secret, raw or base64. */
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
          /** A role to assume, from the keys or from the operator's own identity. */
          roleArn?: string | undefined;
          /** The external id that the role's trust policy asks for. */
          externalId?: string | undefined;
          /** Leaves the token all of the identity's rights. Without it, an assumed role's token cannot push. */
          allowPush?: boolean | undefined;
        }
      | undefined;
    /** Google Artifact Registry, by workload identity. */
    google?:
      | {
          /** The workload identity provider that trusts this cluster. */
          provider?: string | undefined;
          /** On GKE with Workload Identity: this cluster, in place of a provider. */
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
          /** The audience of the ServiceAccount token, as the other side expects it. */
          audience: string;
        }
      | undefined;
    /** JFrog Artifactory, by an OIDC integration. */
    artifactory?:
      | {
          /** The name of the platform's OIDC integration. */
          provider: string;
          /** The audience of the ServiceAccount token, as the other side expects it. */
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
          /** The audience of the ServiceAccount token, as the other side expects it. */
          audience: string;
          /** The user name that the registry expects beside the token. */
          username: string;
          /**
           * What the endpoint calls a ServiceAccount token.
           * @default 'jwt'
           */
          subjectTokenType?: 'jwt' | 'id_token' | 'access_token' | undefined;
          /** Further fields of the request, such as scope, audience, resource or client_id. */
          parameters?: Record<string, string> | undefined;
          /** A Secret with the keys client_id and client_secret, if the endpoint wants its client to log in. */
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
          /** The audience of the ServiceAccount token, as the other side expects it. */
          audience: string;
          /**
           * The user name beside the token.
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
  /** Selects namespaces by whole name. "\*" stands for any characters and "?" for one. */
  namespaces?: string[] | undefined;
  /** Selects namespaces by label, beside those selected by name. Absent matches none; {} matches all. */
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
  /** Names or globs that are left out, however they were selected. */
  excludeNamespaces?: string[] | undefined;
  /**
   * Names or globs of the ServiceAccounts that list the Secret. [] attaches it to none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over, in place, a pull Secret of that name that another tool wrote.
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
   * With Retain, deleting this resource leaves its Secrets and account entries, and takes its marks off them.
   * @default 'Delete'
   */
  deletionPolicy?: 'Delete' | 'Retain' | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ImagePullSecretSpec = {
  /**
   * The ServiceAccount that the logins act as. It needs the label keyferry.io/identity: allowed. Logins from
   * Secrets need none.
   */
  serviceAccountName?: string | undefined;
  /** What goes into the Secret. Each has exactly one issuer, and renews and fails alone. */
  logins: {
    /** Where the login is used, as host[:port][/path]. Without it, secretRef copies all that a pull Secret has. */
    registries?: string[] | undefined;
    /** A private image that a new login must be able to pull before it replaces a working one. */
    verify?: string | undefined;
    /** Copies from a pull Secret of either type, or from a Secret with the keys username and password. */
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
          /** On GKE with Workload Identity: this cluster, in place of a provider. */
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
          /** @default - the one that the setting tenantRegistries gives for the host */
          audience?: string | undefined;
        }
      | undefined;
    /** JFrog Artifactory, by an OIDC integration. */
    artifactory?:
      | {
          /** The name of the platform's OIDC integration. */
          provider: string;
          /** @default - the one that the setting tenantRegistries gives for the host */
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
          /** @default - the one that the setting tenantRegistries gives for the host */
          audience?: string | undefined;
          /** The user name that the registry expects beside the token. */
          username: string;
          /**
           * What the endpoint calls a ServiceAccount token.
           * @default 'jwt'
           */
          subjectTokenType?: 'jwt' | 'id_token' | 'access_token' | undefined;
          /** Further fields of the request, such as scope, audience, resource or client_id. */
          parameters?: Record<string, string> | undefined;
          /** A Secret with the keys client_id and client_secret, if the endpoint wants its client to log in. */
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
          /** @default - the one that the setting tenantRegistries gives for the host */
          audience?: string | undefined;
          /**
           * The user name beside the token.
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
   * Names or globs of the ServiceAccounts that list the Secret. [] attaches it to none.
   * @default ['*']
   */
  serviceAccounts?: string[] | undefined;
  /**
   * Takes over, in place, a pull Secret of that name that another tool wrote.
   * @default false
   */
  adopt?: boolean | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type HarborServerConfigurationSpec = {
  /** Harbor's host[:port] or URL, as images name it. With no scheme, HTTPS. */
  serverURL: string;
  /** PEM certificates to trust, beside the system's. */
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
  /** Accepted and not used: keyferry asks Harbor. */
  version?: string | undefined;
  /**
   * Serves every namespace that names no server, but kube-\* and the operator's.
   * @default false
   */
  default?: boolean | undefined;
  /** Which namespaces may use this server. Absent matches all. */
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
   * How long a new robot lives. It is replaced at half of that.
   * @default 30
   */
  robotDurationDays?: number | undefined;
  /**
   * Gives each namespace that names no project a private one of its own.
   * @default true
   */
  createProjects?: boolean | undefined;
  /** Existing projects in which a namespace may ask for a robot: names or globs, in which {namespace} is its name. */
  allowedProjects?: string[] | undefined;
  /** Harbor users who may have created a namespace's own project, beside admin and the access user. */
  trustedOwners?: string[] | undefined;
  /**
   * In which namespaces image rewriting sends an image with no registry host to the namespace's project.
   * @default 'Annotated'
   */
  projectRewrite?: 'Annotated' | 'All' | 'Never' | undefined;
  /** Proxy caches, each as "\<RE2 for a registry host>,\<project>". Every served namespace can pull from them. */
  rules?: string[] | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type PullSecretBindingSpec = {
  /** The name of the HarborServerConfiguration. */
  harborServerConfig: string;
  /** Harbor's id of the project. It is a record, and grants nothing. */
  projectId: string;
  /** Harbor's id of the robot. It is a record, and grants nothing. */
  robotId: string;
  /** The ServiceAccount in this namespace that lists the Secret, or "\*" for all. */
  serviceAccount: string;
  /**
   * The pull Secret in this namespace.
   * @default - harbor-<harborServerConfig>
   */
  secretName?: string | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ImageRewriteRuleSpec = {
  /** RE2 patterns, of which one must be found in the normalised reference, such as docker.io/library/redis:7. */
  matches: string[];
  /** RE2 patterns, of which none may be found there. */
  excludes?: string[] | undefined;
  /** What takes the place of the image's host: a host, perhaps with a path. */
  replace: string;
  /**
   * The highest is tried first. Equal ones go by name.
   * @default 0
   */
  priority?: number | undefined;
  /** Where the rule applies. Absent matches all. */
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
    /** The Secret's name, which its copies have too. */
    name: string;
  };
  /**
   * Where the copy goes in each cluster.
   * @default - the source's namespace. It is created if it is missing
   */
  targetNamespace?: string | undefined;
  /**
   * How often each copy is looked at for drift. At least 1s.
   * @default '5m'
   */
  interval?: string | undefined;
  /**
   * What becomes of a copy when this resource goes, its cluster stops matching, or the target changes.
   * @default 'Retain'
   */
  deletionPolicy?: 'Retain' | 'Delete' | undefined;
  /**
   * Stops all renewal, repair and removal for this resource. What it delivered stays as it is.
   * @default false
   */
  suspend?: boolean | undefined;
};

export type ServiceBindingSpec = {
  /**
   * The folder under $SERVICE_BINDING_ROOT.
   * @default - the binding's name
   */
  name?: string | undefined;
  /** Stands in for the Secret's entry "type". */
  type?: string | undefined;
  /** Stands in for the Secret's entry "provider". */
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
  /** What to bind, in this namespace. */
  workload: {
    /** Its API version. */
    apiVersion: string;
    /** Its kind. */
    kind: string;
    /** Its name. */
    name?: string | undefined;
    /** Selects workloads by label, in place of a name. */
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
    /** The containers to bind. Absent binds all, and a name that does not exist is ignored. */
    containers?: string[] | undefined;
  };
  /** Entries of the Secret to set as variables too. */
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
          /** A fixed path to a container's name. With none, every container is bound. */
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
