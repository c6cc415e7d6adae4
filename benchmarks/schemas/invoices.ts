// Twenty made-up invoices, and the schema of what is read from them.
import { seeded } from "../../packages/tokenizer/src/grammar/schemas.test-support.ts";

const SELLERS = ["Alder Tools Ltd", "Birch Paper GmbH", "Cedar Freight Inc", "Dune Coffee", "Elm Print Co"];
const GOODS = ["drill bits", "reams of paper", "pallets", "sacks of coffee", "posters"];
const CURRENCIES = ["EUR", "USD", "GBP"];

export interface Invoice {
  readonly invoice_number: string;
  readonly seller: string;
  readonly date: string;
  readonly currency: string;
  readonly items: readonly { description: string; quantity: number; unit_price: number }[];
  readonly total: number;
}

const objectOf = (properties: object): Record<string, unknown> => ({
  ...{ type: "object", properties },
  ...{ required: Object.keys(properties), additionalProperties: false },
});
const item = objectOf({
  description: { type: "string" },
  quantity: { type: "integer" },
  unit_price: { type: "number" },
});

export const INVOICE_SCHEMA: Record<string, unknown> = objectOf({
  invoice_number: { type: "string" },
  seller: { type: "string" },
  date: { type: "string", format: "date" },
  currency: { type: "string", enum: CURRENCIES },
  items: { type: "array", items: item, minItems: 1, maxItems: 5 },
  total: { type: "number" },
});

export const INVOICES: readonly Invoice[] = Array.from({ length: 20 }, (_, at) => {
  const random = seeded(at);
  const whole = (below: number): number => Math.floor(random() * below);
  const items = Array.from({ length: 1 + (at % 2) }, (_, line) => ({
    description: GOODS[(at + line) % GOODS.length],
    quantity: 2 + whole(30),
    unit_price: (6 + whole(180)) / 2,
  }));
  return {
    invoice_number: `INV-${4100 + whole(900)}`,
    seller: SELLERS[at % SELLERS.length],
    date: `2026-0${1 + whole(9)}-${10 + whole(18)}`,
    currency: CURRENCIES[whole(CURRENCIES.length)],
    items,
    total: items.reduce((sum, { quantity, unit_price }) => sum + quantity * unit_price, 0),
  };
});

export function textOf({ invoice_number, seller, date, currency, items, total }: Invoice): string {
  const day = new Date(date).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
  const lines = items.map((each) => `${each.quantity} x ${each.description} at ${each.unit_price.toFixed(2)} each`);
  return [seller, `Invoice ${invoice_number}, ${day}`, ...lines, `Total due: ${currency} ${total.toFixed(2)}`].join(
    "\n",
  );
}
