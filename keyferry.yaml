# What `npx keyferry synth` turns into manifests. docs/settings.md lists every setting.
install:
  namespace: keyferry-system
  # aws:
  #   roleArn: arn:aws:iam::111122223333:role/keyferry-pull

resources:
  # - apiVersion: keyferry.io/v1alpha1
  #   kind: RegistryCredential
  #   metadata:
  #     name: pull
  #   spec:
  #     logins:
  #       - registries: [111122223333.dkr.ecr.eu-west-1.amazonaws.com]
  #         aws: {}
  #       - registries: [docker.io]
  #         secretRef: { namespace: infra, name: docker-hub }
  #     secretName: pull
  #     namespaces: ['team-*']
