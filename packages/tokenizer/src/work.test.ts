import { expect, test } from "vitest";
import { each, finish, orderOf, Task } from "./work.ts";

test("the event loop runs while a task does, and a caller that cannot wait finishes the same work", async () => {
  let [isOver, starts] = [false, 0];
  function* spin() {
    starts++;
    setImmediate(() => {
      isOver = true;
      task.finish();
    });
    while (!isOver) yield;
    return "done";
  }
  const task = new Task(spin());
  expect([await task.paced(), task.finish(), starts]).toEqual(["done", "done", 1]);
});

test("every caller gets a task's error", async () => {
  const task = new Task(each(["{"], JSON.parse));
  await expect(task.paced()).rejects.toThrow(SyntaxError);
  expect(() => task.finish()).toThrow(SyntaxError);
});

test("texts are sorted across many slices", () => {
  const texts = Array.from({ length: 9001 }, (_, at) => String((at * 7919) % 5003));
  expect(finish(orderOf(texts)).map((at) => texts[at])).toEqual(texts.toSorted());
});
