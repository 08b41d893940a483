const NONE: ReadonlySet<never> = new Set();

/** A set of values for each key. A key with no values takes no room. */
export class MultiMap<Key, Value> {
  readonly #sets = new Map<Key, Set<Value>>();
  /** Most keys never get a second value, and a Set takes 200 bytes. */
  readonly #singles = new Map<Key, Value>();

  /** It need not show later changes. */
  get(key: Key): ReadonlySet<Value> {
    return this.#sets.get(key) ?? (this.#singles.has(key) ? new Set([this.#singles.get(key) as Value]) : NONE);
  }

  has(key: Key): boolean {
    return this.#singles.has(key) || this.#sets.has(key);
  }

  keys(): Key[] {
    return [...this.#singles.keys(), ...this.#sets.keys()];
  }

  add(key: Key, value: Value): void {
    if (!this.has(key)) this.#singles.set(key, value);
    else if (this.#sets.has(key)) this.#sets.get(key)?.add(value);
    else if (this.#singles.get(key) !== value) {
      this.#sets.set(key, new Set([...this.get(key), value]));
      this.#singles.delete(key);
    }
  }

  delete(key: Key, value: Value): void {
    if (this.#singles.get(key) === value) this.#singles.delete(key);
    const values = this.#sets.get(key);
    if (values?.delete(value) && values.size === 0) this.#sets.delete(key);
  }

  clear(): void {
    this.#sets.clear();
    this.#singles.clear();
  }
}
