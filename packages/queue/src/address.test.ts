import { expect, test } from "vitest";
import { addressOf } from "./address.ts";

test("a URL gives host, port, database and credentials, and its label leaves the credentials out", () => {
  expect(addressOf("redis://studio.test")).toEqual({
    label: "redis://studio.test",
    host: "studio.test",
    port: 6379,
    db: 0,
    isTls: false,
  });
  expect(addressOf("rediss://ann:p%2Fw@[::1]:7000/3")).toEqual({
    label: "rediss://[::1]:7000/3",
    host: "::1",
    port: 7000,
    db: 3,
    username: "ann",
    password: "p/w",
    isTls: true,
  });
});

test.each([
  "",
  "studio.test:7000",
  "http://:hunter2@studio.test",
  "redis://",
  "redis://:hunter2@studio.test:99999",
  "redis://:hunter2@studio.test/jobs",
  "redis://studio.test?password=hunter2",
  "redis://:hunter2%@studio.test",
  "redis://ann:12/hunter2@studio.test",
])("%j is refused without being quoted", (url) => {
  expect(() => addressOf(url)).toThrow(/^Expected a queue URL(?!.*(hunter2|studio))/);
});
