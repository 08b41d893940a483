import { expect, test } from 'vitest';
import { followRoutes, NO_ROUTES } from '../../operator/model/image-routes.ts';
import { routesOf } from '../../operator/model/image-rules.ts';
import { routesForPod } from '../../operator/model/pod-routes.ts';
import { ruleOf } from '../support/operator/pods.ts';

test("for Harbor's own pod, only a matching rule's target is looked up, and one that is a Harbor is passed over", async () => {
  const namespace = { name: 'harbor', labels: { test: 'rule' } };
  const rules = routesOf([
    ...Array.from({ length: 100 }, (_, index) =>
      ruleOf(`rule-${index}`, `^r${index}\\.test/`, 'harbor.test/r', { priority: 2 }),
    ),
    ruleOf('rule-harbor', '^docker\\.io/', 'harbor.test/hub', { priority: 1 }),
    ruleOf('rule-mirror', '^docker\\.io/', 'mirror.test/hub', { priority: 0 }),
  ]);
  const lookedUp = [];
  function leadsToHarbor({ target }) {
    lookedUp.push(target);
    return target.startsWith('harbor.test/');
  }
  const image = 'goharbor/harbor-core:v2';

  const routes = routesForPod({ namespace, images: [image] }, { rules, harbor: NO_ROUTES, leadsToHarbor });

  expect(await followRoutes(image, routes, async () => true)).toMatchObject([{ image: `mirror.test/hub/${image}` }]);
  expect(lookedUp).toEqual(['harbor.test/hub', 'mirror.test/hub']);
});
