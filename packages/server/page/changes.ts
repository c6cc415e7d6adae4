// The page's state lies in plain objects. Whoever changes one says so here, and the page is drawn again.
export const changes = new EventTarget();

export function changed(): void {
  changes.dispatchEvent(new Event("change"));
}
