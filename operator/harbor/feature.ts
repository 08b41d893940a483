import { harborSecretName } from '../api/harbor-syntax.ts';
import { SINGLE_DEFAULT_WEBHOOK } from '../api/harbor.ts';
import type { Delivery } from '../delivery/delivery.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { registriesOf } from '../model/harbor/server.ts';
import type { RouteSource } from '../model/image-rewriter.ts';
import type { Registries } from '../registry/registries.ts';
import { serveMutation } from '../serving/admission.ts';
import type { Server } from '../serving/server.ts';
import { startBindings } from './bindings/controller.ts';
import { RobotController } from './robots/controller.ts';
import { harborRoutes } from './routes.ts';
import { startServerController } from './server/controller.ts';
import { refuseSecondDefault } from './server/single-default.ts';
import { HarborSource } from './source.ts';

export interface HarborParts {
  readonly runtime: Runtime;
  readonly server: Server;
  readonly delivery: Delivery;
  readonly registries: Registries;
  readonly clusterId: string;
}

/** Wires up Harbor: robots go into master Secrets, `delivery` copies them, and bindings and status say how it went. */
export function startHarbor({ runtime, server, delivery, registries, clusterId }: HarborParts): RouteSource {
  const source = new HarborSource(runtime, delivery.state, clusterId);
  delivery.addSecretSource(source);
  source.servers.onRevision(({ name }, _, server) => {
    delivery.setNames({ kind: source.kind, name }, server ? [harborSecretName(name)] : []);
    delivery.allNamespacesChanged();
  });
  source.onLeftoverChange((namespace) => delivery.namespaceChanged(namespace));
  source.masters.onChange((_, keyring) => {
    if (keyring?.namespace === undefined) delivery.allNamespacesChanged();
    else delivery.namespaceChanged(keyring.namespace);
  });

  startServerController(runtime, source, delivery, new RobotController(runtime, source, delivery.state));
  startBindings(runtime, source, delivery);
  serveMutation(server, runtime, SINGLE_DEFAULT_WEBHOOK, refuseSecondDefault(runtime.reader));
  registries.add(() =>
    source.servers.cache.all().flatMap((one) =>
      registriesOf(one).map((registry) => ({
        ...registry,
        loginSource: { kind: source.kind, name: one.metadata.name },
      })),
    ),
  );
  return harborRoutes(source);
}
