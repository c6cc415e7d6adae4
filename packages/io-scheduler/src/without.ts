/**
 * Deletes a key, and returns a new collection in place of one that is now empty. V8 links each table that a Set or Map
 * outgrows to the next, so one that lives long keeps all its past entries through every minor garbage collection.
 */
export function without<Key, Collection extends Set<Key> | Map<Key, unknown>>(all: Collection, key: Key): Collection {
  all.delete(key);
  return all.size > 0 ? all : new (all.constructor as new () => Collection)();
}
