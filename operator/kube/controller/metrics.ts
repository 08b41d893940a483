import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { type MetricDeclaration, METRICS } from '../../api/metrics.ts';
import { KEYFERRY_VERSION } from '../../api/version.ts';

type Declared = typeof METRICS;
type KeyOfType<Type> = { [Key in keyof Declared]: Declared[Key]['type'] extends Type ? Key : never }[keyof Declared];
type LabelsOf<Key extends keyof Declared> = Record<Declared[Key]['labels'][number], string>;

const BUCKETS = [0.0005, 0.001, 0.002, 0.005, 0.02, 0.1, 0.5, 1, 3, 10];

/** The declared metrics, for Prometheus. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #readers: (() => void)[] = [];
  readonly #gauges: Gauge[] = [];

  constructor() {
    for (const { name, type, help, labels } of Object.values<MetricDeclaration>(METRICS)) {
      const options = { name, help, labelNames: labels, registers: [this.#registry] };
      if (type === 'gauge') this.#gauges.push(new Gauge(options));
      else if (type === 'counter') new Counter(options);
      else new Histogram({ ...options, buckets: BUCKETS });
    }
    this.gauge('buildInfo', (add) => add({ version: KEYFERRY_VERSION }, 1));
    this.gauge('activeResources', (add) => process.getActiveResourcesInfo().forEach((type) => add({ type }, 1)));
  }

  /** Counting 0 makes a series exist, so that its first rise can be seen. */
  count<Key extends KeyOfType<'counter'>>(key: Key, labels: LabelsOf<Key>, amount = 1): void {
    this.#get<Counter>(key).inc(labels, amount);
  }

  /** `startedAt` is from `performance.now()`. */
  timeSince<Key extends KeyOfType<'histogram'>>(key: Key, labels: LabelsOf<Key>, startedAt: number): void {
    this.#get<Histogram>(key).observe(labels, (performance.now() - startedAt) / 1000);
  }

  /** A gauge is read anew for each scrape, so it keeps nothing that is gone. Values with equal labels add up. */
  gauge<Key extends KeyOfType<'gauge'>>(
    key: Key,
    read: (add: (labels: LabelsOf<Key>, value: number) => void) => void,
  ): void {
    this.#readers.push(() => read((labels, value) => this.#get<Gauge>(key).inc(labels, value)));
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  scrape(): Promise<string> {
    for (const gauge of this.#gauges) gauge.reset();
    for (const read of this.#readers) read();
    return this.#registry.metrics();
  }

  #get<Metric>(key: keyof Declared): Metric {
    return this.#registry.getSingleMetric(METRICS[key].name) as Metric;
  }
}
