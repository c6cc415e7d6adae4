// Writes small PDFs.
export interface PdfPage {
  /** The page's operators. It has the font /F and the 2 x 1 image /I, which is red and then blue. */
  readonly content: string;
  /** Further keys of the page. */
  readonly keys?: string;
}

export const textPage = (text: string): PdfPage => ({ content: `BT /F 12 Tf 10 50 Td (${text}) Tj ET` });
export const scanPage: PdfPage = { content: "q 144 0 0 72 0 0 cm /I Do Q" };

export function stream(data: string, keys = ""): string {
  return `<< ${keys} /Length ${data.length} >>\nstream\n${data}\nendstream`;
}

/** Pages are 2 x 1 inches. `extra` is object 5. */
export function pdfOf(pages: readonly PdfPage[], { trailer = "", extra = "null" } = {}): Buffer {
  const resources = "/MediaBox [0 0 144 72] /Resources << /Font << /F 3 0 R >> /XObject << /I 4 0 R /X 5 0 R >> >>";
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, i) => `${6 + 2 * i} 0 R`).join(" ")}] >>`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    stream("\xff\0\0\0\0\xff", "/Subtype /Image /Width 2 /Height 1 /ColorSpace /DeviceRGB /BitsPerComponent 8"),
    extra,
    ...pages.flatMap(({ content, keys = "" }, i) => [
      `<< /Type /Page /Parent 2 0 R ${resources} /Contents ${7 + 2 * i} 0 R ${keys} >>`,
      stream(content),
    ]),
  ];
  let [file, table] = ["%PDF-1.4\n", `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`];
  for (const [i, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${i + 1} 0 obj\n${object}\nendobj\n`;
  }
  const end = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + end, "latin1");
}
