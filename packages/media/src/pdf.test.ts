import { constants, deflateRawSync } from "node:zlib";
import { expect, test } from "vitest";
import { decodeParts } from "./index.ts";
import { pdfOf, scanPage, stream, textPage } from "./pdf.test-support.ts";

const partsOf = (bytes, options = {}) => decodeParts(bytes, { name: "a.pdf", ...options });
const outline = (parts) => parts.map(({ text, image }) => text ?? [image.width, image.height]);

test("a page with text gives its text, and a scan its image, with or without a scanner's stamp", async () => {
  const stamped = { content: `${scanPage.content} ${textPage("Scanned by X").content}`, keys: "/Rotate 90" };
  const withLogo = { content: `q 20 0 0 10 0 0 cm /I Do Q ${textPage("Gr\\374\\337e").content}` };
  const parts = await partsOf(pdfOf([textPage("Total: 12 \\200"), scanPage, stamped, withLogo, { content: "" }]));
  expect(outline(parts)).toEqual([
    "[a.pdf, page 1 of 5]\nTotal: 12 €\n\n",
    "[a.pdf, page 2 of 5]\n",
    [300, 150],
    "[a.pdf, page 3 of 5]\n",
    [150, 300],
    "[a.pdf, page 4 of 5]\nGrüße\n\n",
    "[a.pdf, page 5 of 5]\n\n\n",
  ]);
  const { data } = await parts[2].image.pixels();
  expect([...data.subarray(0, 3), ...data.subarray(-3)]).toEqual([255, 0, 0, 0, 0, 255]);
  expect(parts[2].image.sha256).not.toBe(parts[4].image.sha256);
});

test("a filled form field is part of the text, and `pdfPages` draws the page instead", async () => {
  const field = "/Annots [<< /Subtype /Widget /FT /Tx /F 4 /Rect [0 0 144 72] /AP << /N 5 0 R >> >>]";
  const extra = stream(
    "BT /F 12 Tf 10 10 Td (Ada) Tj ET",
    "/Subtype /Form /BBox [0 0 144 72] /Resources << /Font << /F 3 0 R >> >>",
  );
  const form = pdfOf([{ ...textPage("Name:"), keys: field }], { extra });
  expect((await partsOf(form))[0].text).toMatch(/Name:\s+Ada/);
  const [, { image }] = await partsOf(form, { pdfPages: "images" });
  const { data } = await image.pixels();
  const hasInk = (half) => data.subarray((half * data.length) / 2, ((half + 1) * data.length) / 2).some((v) => v < 128);
  expect([data[0], hasInk(0), hasInk(1)]).toEqual([255, true, true]);
});

const whole = pdfOf([textPage("One"), textPage("Two")]);
const key = `<${"ab".repeat(32)}>`;
const locked = `/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`;

test.each([
  ["cut", whole.subarray(0, -200), /whole PDF in a.pdf, found one that is cut short/],
  ["cut in an update", Buffer.concat([whole, Buffer.from("9 0 obj\n<<")]), /cut short/],
  ["empty inside", Buffer.from("%PDF-1.4\n%%EOF"), /cut short or damaged/],
  ["encrypted", pdfOf([textPage("One")], { trailer: locked }), /found an encrypted one. Save a copy without/],
  ["too long", pdfOf(Array(1001).fill(scanPage)), /at most 1,000 pages and images in all, found 1,001 with a.pdf/],
])("a PDF that is %s is refused", (_, bytes, message) => expect(partsOf(bytes)).rejects.toThrow(message));

test("a scan has no text to give", () =>
  expect(partsOf(pdfOf([scanPage]), { pdfPages: "text" })).rejects.toThrow(/Expected text in a.pdf, found none/));

test("a page that needs too much memory is refused, and never taken for blank", async () => {
  const mebibyte = deflateRawSync(Buffer.alloc(2 ** 20, " "), { finishFlush: constants.Z_SYNC_FLUSH }).toString(
    "latin1",
  );
  const extra = stream(`\x78\x9c${mebibyte.repeat(900)}`, "/Subtype /Form /BBox [0 0 1 1] /Filter /FlateDecode");
  await expect(partsOf(pdfOf([{ content: "/X Do" }], { extra }))).rejects.toThrow(/at most 512 MiB in a.pdf/);
});
