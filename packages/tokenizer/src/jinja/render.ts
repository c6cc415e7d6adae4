// Runs a template as Python's Jinja does.
import { OPERATORS, slice } from "../python/operators.ts";
import { type Callable, itemsOf, str, tuple, type Value, wrongTypes } from "../python/values.ts";
import { filterNamed } from "./filters.ts";
import { attributeOf, GLOBALS, holds, itemOf, Namespace } from "./objects.ts";
import type { Argument, Call, Expression, Filter, For, Parameter, Statement } from "./syntax.ts";

/** Some templates go over every message for each message. This ends one after some seconds. */
export const MAX_STEPS = 100_000_000;

interface Scope {
  readonly variables: Map<string, Value>;
  readonly outer?: Scope;
}

const inside = (outer: Scope): Scope => ({ variables: new Map(), outer });

export function renderTemplate(body: readonly Statement[], variables: Iterable<[string, Value]>): string {
  return new Renderer().capture(body, { variables: new Map([...Object.entries(GLOBALS), ...variables]) });
}

class Renderer {
  #output = "";
  #steps = 0;

  /** What `body` writes. */
  capture(body: readonly Statement[], scope: Scope): string {
    const before = this.#output;
    this.#output = "";
    this.#run(body, scope);
    const written = this.#output;
    this.#output = before;
    return written;
  }

  /** Returns the statement that left a loop's body early, if one did. */
  #run(body: readonly Statement[], scope: Scope): "Break" | "Continue" | undefined {
    for (const node of body) {
      switch (node.type) {
        case "Break":
        case "Continue":
          return node.type;
        case "If": {
          const exit = this.#run(holds(this.#value(node.test, scope)) ? node.body : node.alternate, scope);
          if (exit) return exit;
          break;
        }
        case "For":
          this.#loop(node, scope);
          break;
        case "Set":
          this.#assign(
            node.assignee,
            node.value ? this.#value(node.value, scope) : this.capture(node.body, inside(scope)),
            scope,
          );
          break;
        case "Macro":
          scope.variables.set(node.name.value, this.#macro(node.args, node.body, scope));
          break;
        case "CallStatement":
          this.#write(this.#call(node.call, scope, this.#macro(node.callerArgs ?? [], node.body, scope)));
          break;
        case "FilterStatement":
          this.#write(this.#filter(node.filter, this.capture(node.body, inside(scope)), scope));
          break;
        case "Comment":
          break;
        default:
          this.#write(this.#value(node, scope));
      }
    }
    return undefined;
  }

  #write(value: Value): void {
    this.#output += str(value);
  }

  #loop({ loopvar, iterable, body, defaultBlock }: For, scope: Scope): void {
    const scopeOf = (item: Value): Scope => {
      const inner = inside(scope);
      this.#step();
      this.#assign(loopvar, item, inner);
      return inner;
    };
    const items =
      iterable.type === "SelectExpression"
        ? itemsOf(this.#value(iterable.lhs, scope)).filter((item) => holds(this.#value(iterable.test, scopeOf(item))))
        : itemsOf(this.#value(iterable, scope));
    const { length } = items;
    const loop = new Namespace().set("length", BigInt(length));
    for (const [at, item] of items.entries()) {
      loop.set("index0", BigInt(at)).set("index", BigInt(at + 1));
      loop.set("revindex", BigInt(length - at)).set("revindex0", BigInt(length - at - 1));
      loop.set("first", at === 0).set("last", at === length - 1);
      loop.set("previtem", items[at - 1]).set("nextitem", items[at + 1]);
      loop.set("cycle", (choices) => choices[at % choices.length]);
      const inner = scopeOf(item);
      inner.variables.set("loop", loop);
      if (this.#run(body, inner) === "Break") break;
    }
    if (length === 0) this.#run(defaultBlock, inside(scope));
  }

  #assign(target: Expression, value: Value, scope: Scope): void {
    if (target.type === "Identifier") scope.variables.set(target.value, value);
    else if (target.type === "TupleLiteral") {
      const items = itemsOf(value);
      if (items.length !== target.value.length)
        throw new Error(`${items.length} values for ${target.value.length} names`);
      for (const [at, inner] of target.value.entries()) this.#assign(inner, items[at], scope);
    } else {
      const holder = target.type === "MemberExpression" ? this.#value(target.object, scope) : undefined;
      if (!(holder instanceof Namespace)) throw wrongTypes("set an attribute of", holder);
      holder.set((target as { property: { value: string } }).property.value, value);
    }
  }

  #macro(parameters: readonly Parameter[], body: readonly Statement[], scope: Scope): Callable {
    return (positional, named) => {
      const inner = inside(scope);
      const others = new Map<Value, Value>(named);
      inner.variables.set("caller", others.get("caller")).set("kwargs", others);
      inner.variables.set("varargs", tuple(...positional.slice(parameters.length)));
      others.delete("caller");
      for (const [at, parameter] of parameters.entries()) {
        const name = parameter.type === "Identifier" ? parameter.value : parameter.key.value;
        const isAbsent = at >= positional.length && !named.has(name) && parameter.type !== "Identifier";
        const given = at < positional.length ? positional[at] : named.get(name);
        inner.variables.set(name, isAbsent ? this.#value(parameter.value, inner) : given);
        others.delete(name);
      }
      return this.capture(body, inner);
    };
  }

  #step(): void {
    if (++this.#steps > MAX_STEPS) throw new Error(`more than ${MAX_STEPS} steps`);
  }

  #value(node: Expression, scope: Scope): Value {
    this.#step();
    const value = (inner?: Expression): Value => inner && this.#value(inner, scope);
    switch (node.type) {
      case "StringLiteral":
      case "FloatLiteral":
        return node.value;
      case "IntegerLiteral":
        return BigInt(node.value);
      case "ArrayLiteral":
        return node.value.map(value);
      case "TupleLiteral":
        return tuple(...node.value.map(value));
      case "ObjectLiteral":
        return new Map(Array.from(node.value, ([key, item]) => [value(key), value(item)]));
      case "Identifier": {
        let holder = scope;
        while (holder.outer && !holder.variables.has(node.value)) holder = holder.outer;
        return holder.variables.get(node.value);
      }
      case "MemberExpression": {
        const { object, property: key, computed } = node;
        if (key.type === "SliceExpression")
          return slice(value(object), value(key.start), value(key.stop), value(key.step));
        return key.type === "Identifier" && !computed
          ? attributeOf(value(object), key.value)
          : itemOf(value(object), value(key));
      }
      case "CallExpression":
        return this.#call(node, scope);
      case "FilterExpression":
        return this.#filter(node.filter, value(node.operand), scope);
      case "SelectExpression":
        return holds(value(node.test)) ? value(node.lhs) : undefined;
      case "Ternary":
        return value(holds(value(node.condition)) ? node.trueExpr : node.falseExpr);
      case "UnaryExpression":
        return node.operator.value === "not"
          ? !holds(value(node.argument))
          : OPERATORS[node.operator.value](0n, value(node.argument));
      case "BinaryExpression":
        return this.#binary(node.operator.value, node.left, node.right, scope);
    }
  }

  #binary(operator: string, left: Expression, right: Expression, scope: Scope): Value {
    if (operator === "~" && left.type === "BinaryExpression" && left.operator.value === "+") {
      // Jinja reads `text + 1 ~ x` as `text + (1 ~ x)`, and the parser as `(text + 1) ~ x`.
      const [a, b, c] = [left.left, left.right, right].map((operand) => this.#value(operand, scope));
      return (typeof a === "string" ? a + str(b) : str(OPERATORS["+"](a, b))) + str(c);
    }
    const first = this.#value(left, scope);
    if (operator === "and" || operator === "or")
      return holds(first) === (operator === "or") ? first : this.#value(right, scope);
    const second = this.#value(right, scope);
    return operator === "~" ? str(first) + str(second) : OPERATORS[operator](first, second);
  }

  #call({ callee, args }: Call, scope: Scope, caller?: Callable): Value {
    const target = this.#value(callee, scope);
    if (typeof target !== "function") {
      const name = callee.type === "MemberExpression" ? callee.property : callee;
      throw new Error(`an unknown function ${name.type === "Identifier" ? name.value : ""}`);
    }
    const [positional, named] = this.#arguments(args, scope);
    return target(positional, caller ? named.set("caller", caller) : named);
  }

  #filter(filter: Filter, operand: Value, scope: Scope): Value {
    const [name, args] = filter.type === "Identifier" ? [filter, []] : [filter.callee, filter.args];
    const [positional, named] = this.#arguments(args, scope);
    return filterNamed(name.value)([operand, ...positional], named);
  }

  #arguments(args: readonly Argument[], scope: Scope): [Value[], Map<string, Value>] {
    const positional: Value[] = [];
    const named = new Map<string, Value>();
    for (const node of args) {
      if (node.type === "KeywordArgumentExpression") named.set(node.key.value, this.#value(node.value, scope));
      else if (node.type === "SpreadExpression") positional.push(...itemsOf(this.#value(node.argument, scope)));
      else if (node.type === "KeywordSpreadExpression") {
        const dict = this.#value(node.argument, scope);
        for (const key of itemsOf(dict)) named.set(str(key), itemOf(dict, key));
      } else positional.push(this.#value(node, scope));
    }
    return [positional, named];
  }
}
