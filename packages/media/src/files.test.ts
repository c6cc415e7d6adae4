import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateSync } from "node:zlib";
import sharp from "sharp";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../tools/test-data.ts";
import { expectedPixels } from "../../../tools/vision.ts";
import { decodeChat, decodeParts, MediaError, readParts } from "./index.ts";

const plain = readFileSync(fixture("vision/images/plain.png"));
const pixelsOf = async (bytes) => (await decodeParts(bytes))[0].image.pixels();

function png(width, height, depth, colourType, rows, more = []) {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const header = Buffer.concat([word(width), word(height), Buffer.of(depth, colourType, 0, 0, 0)]);
  const chunks = [["IHDR", header], ...more, ["IDAT", deflateSync(Buffer.from(rows))], ["IEND", Buffer.of()]];
  const bodies = chunks.map(([type, data]) => Buffer.concat([Buffer.from(type), data]));
  return Buffer.concat([
    plain.subarray(0, 8),
    ...bodies.flatMap((body) => [word(body.length - 4), body, word(crc32(body))]),
  ]);
}

/** Two frames or pages of 2 x 2, black and then white. */
const twoPages = () =>
  sharp(Buffer.from([0, 0, 0, 0, 255, 255, 255, 255]), { raw: { width: 2, height: 4, channels: 1, pageHeight: 2 } });

test("a JPEG has the reference decoder's bytes", async () => {
  const { data } = await pixelsOf(readFileSync(fixture("vision/images/photo.jpg")));
  expect(data.equals(expectedPixels("photo.jpg.decoded").data)).toBe(true);
});

test("the digest follows the pixels, whatever the format", async () => {
  const files = [
    plain,
    await sharp(plain).webp({ lossless: true }).toBuffer(),
    await sharp(plain).tiff({ compression: "lzw" }).toBuffer(),
  ];
  files.push(await sharp(plain).flip().toBuffer());
  const digests = await Promise.all(files.map(async (bytes) => (await decodeParts(bytes))[0].image.sha256));
  expect(digests.map((digest) => digest === digests[0])).toEqual([true, true, true, false]);
});

test("GIFs and 1-bit TIFFs count as indexed", async () => {
  const fax = sharp(plain).toColourspace("b-w").tiff({ compression: "ccittfax4", bitdepth: 1 });
  for (const file of [sharp(plain).gif(), fax]) {
    expect(await pixelsOf(await file.toBuffer())).toMatchObject({ width: 61, height: 45, isIndexed: true });
  }
});

test("16 bits keep their high byte, and an RGB colour key is ignored", async () => {
  expect([...(await pixelsOf(png(2, 1, 16, 0, [0, 0x12, 0xff, 0xfe, 0x01]))).data]).toEqual([0x12, 0xfe]);
  expect([...(await pixelsOf(png(1, 1, 16, 6, [0, 1, 255, 2, 255, 3, 0, 128, 0]))).data]).toEqual([1, 2, 3, 128]);
  expect([...(await pixelsOf(png(1, 1, 8, 2, [0, 1, 2, 3], [["tRNS", Buffer.of(0, 1, 0, 2, 0, 3)]]))).data]).toEqual([
    1, 2, 3,
  ]);
});

test("a colour profile is ignored", async () => {
  const tagged = await sharp(plain).withIccProfile("p3").png().toBuffer();
  const at = tagged.indexOf("iCCP") - 4;
  const bare = Buffer.concat([tagged.subarray(0, at), tagged.subarray(at + 12 + tagged.readUInt32BE(at))]);
  expect(await pixelsOf(tagged)).toEqual(await pixelsOf(bare));
});

test("each page of a TIFF is an image, and an animation is refused", async () => {
  const pages = await decodeParts(await twoPages().tiff({ compression: "lzw" }).toBuffer());
  expect(await Promise.all(pages.map(async ({ image }) => (await image.pixels()).data[0]))).toEqual([0, 255]);
  await expect(decodeParts(await twoPages().gif().toBuffer())).rejects.toThrow(/an animation of 2 frames/);
});

test.each(["png", "jpeg", "webp", "gif", "tiff"])("a cut %s is refused", async (format) => {
  const bytes = await sharp(plain).toFormat(format).toBuffer();
  for (const share of [0.1, 0.6, 0.9]) {
    const cut = bytes.subarray(0, Math.floor(bytes.length * share));
    await expect(decodeParts(cut, { name: "scan" })).rejects.toThrow(/image in scan, found one that is cut short/);
  }
});

test("text is the same however it was saved", async () => {
  const text = "Größe\n12 €\n";
  const saved = [
    Buffer.from(text),
    Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
    Buffer.from(`\ufeff${text}`, "utf16le"),
  ];
  for (const bytes of saved) {
    expect(await decodeParts(bytes, { name: "a.txt" })).toEqual([{ type: "text", text: "[a.txt]\nGröße\n12 €\n\n" }]);
  }
});

test.each([
  [png(30_000, 30_000, 8, 2, [0]), {}, /at most 80,000,000 pixels in the file, found 30000 x 30000/],
  [Buffer.of(), {}, /found an empty file/],
  [Buffer.from("PK\x03\x04\0\0"), {}, /found another format/],
  [Buffer.from("Größe", "latin1"), {}, /bytes that are not UTF-8/],
  [Buffer.from("<svg/>"), { only: "image" }, /Expected a PNG, JPEG, WebP, GIF or TIFF image/],
])("other files are refused: %#", async (bytes, options, message) => {
  const error = await decodeParts(bytes, options).catch((error) => error);
  expect(error).toBeInstanceOf(MediaError);
  expect(error.message).toMatch(message);
});

test("a path that holds no file of a fitting size is refused unread", async () => {
  const folder = scratchFolder();
  await expect(readParts(folder)).rejects.toThrow(/found a folder/);
  await expect(readParts(join(folder, "a"))).rejects.toThrow(/found no such file/);
  writeFileSync(join(folder, "a"), "");
  truncateSync(join(folder, "a"), 2 ** 33);
  await expect(readParts(join(folder, "a"))).rejects.toThrow(/at most 134,217,728 bytes/);
});

const url = `data:image/png;base64,${plain.toString("base64")}`;
const chatOf = (...content) => ({
  messages: [
    { role: "system", content: "Hi" },
    { role: "user", content },
  ],
  tools: [],
});

test("a chat's parts are replaced where they stand", async () => {
  const request = chatOf(
    { type: "image_url", image_url: { url, detail: "low" } },
    { type: "text", text: "and" },
    { type: "file", file: { file_data: btoa("12 EUR"), filename: "a.txt", file_id: null } },
    { type: "image_url", image_url: url },
  );
  const image = expect.objectContaining({ width: 61, height: 45 });
  expect(await decodeChat(request, { maxSide: 2000 })).toEqual(
    chatOf(
      { type: "image", image, maxSide: 512 },
      { type: "text", text: "and" },
      { type: "text", text: "[a.txt]\n12 EUR\n\n" },
      { type: "image", image, maxSide: 2000 },
    ),
  );
});

test.each([
  [{ type: "image_url", image_url: { url: fixture("vision/images/plain.png") } }, /no path is opened/],
  [
    { type: "image_url", image_url: { url: "https://example.invalid/a.png" } },
    /content\[0\].image_url.url .* No URL is fetched/,
  ],
  [{ type: "image_url", image_url: { url: `${url}!` } }, /to be base64/],
  [{ type: "image_url", image_url: { url, detail: "huge" } }, /detail to be one of/],
  [{ type: "file", file: { file_id: "file-1" } }, /file.file_id to be left out/],
  [{ type: "file" }, /file to be an object/],
])("a wrong part is refused by name: %#", (part, message) => expect(decodeChat(chatOf(part))).rejects.toThrow(message));
