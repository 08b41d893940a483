name: keyferry
description: The keyferry operator and its resources, with an IAM role for Amazon ECR if one is wanted
runtime:
  name: nodejs
  options:
    # `npm ci` has built it.
    typescript: false
main: stacks/main.js
config:
  install:
    type: object
    description: The operator's settings, as under "install" in keyferry.yaml. docs/settings.md lists them.
    default: {}
  resources:
    type: array
    items:
      type: object
    description: Whole manifests of keyferry's kinds, such as RegistryCredential.
    default: []
  role:
    type: object
    description: >-
      An IAM role to create for the operator. docs/ecr-pull-role.md lists its fields. Without one, no AWS account is
      needed.
    default: {}
