/** `$NAME`, and `${NAME}` with its defaults, alternatives and demands. */

export interface VariableScope {
  lookup(name: string): string | undefined;
  /** Told of a variable that has neither a value nor a default, and so is empty. */
  unset(name: string): void;
  fail(complaint: string, help: string): never;
}

export const HOW_TO_SET = "set it in the .env beside the compose file, or pass it with --env";

export function interpolate(text: string, scope: VariableScope): string {
  const reference = /\$(?:(\$)|([a-z_]\w*)|\{([a-z_]\w*)?(\}|:?[-+?])?)/gi;
  let [result, done] = ["", 0];
  for (let match = reference.exec(text); match; match = reference.exec(text)) {
    const [, dollar, bare, braced, operator] = match;
    const name = bare ?? braced ?? "";
    result += text.slice(done, match.index);
    done = reference.lastIndex;
    if (dollar) {
      result += dollar;
    } else if (bare || (braced && operator === "}")) {
      if (scope.lookup(name) === undefined) scope.unset(name);
      result += scope.lookup(name) ?? "";
    } else {
      const end = closingBrace(text, done);
      if (!braced || !operator || end < 0) {
        scope.fail(
          "has a malformed variable",
          `write \${NAME} or \${NAME:-default}, and $$ for a dollar sign`,
        );
      }
      result += choose(name, operator, text.slice(done, end), scope);
      done = end + 1;
      reference.lastIndex = done;
    }
  }
  return result + text.slice(done);
}

function closingBrace(text: string, start: number): number {
  for (let [index, depth] = [start, 1]; index < text.length; index++) {
    if (text[index] === "{") depth++;
    if (text[index] === "}" && --depth === 0) return index;
  }
  // A default may open a brace that it never closes.
  const last = text.lastIndexOf("}");
  return last >= start ? last : -1;
}

function choose(name: string, operator: string, argument: string, scope: VariableScope): string {
  const value = scope.lookup(name);
  const isSet = value !== undefined && (value !== "" || !operator.startsWith(":"));
  if (operator.endsWith("+")) return isSet ? interpolate(argument, scope) : "";
  if (isSet) return value;
  const other = interpolate(argument, scope);
  if (operator.endsWith("-")) return other;
  return scope.fail(`needs the variable ${name}${other && `: ${other}`}`, HOW_TO_SET);
}
