import {
  assert,
  type Carrier,
  expect,
  expectRaw,
  field,
  type Provenanced,
  type Unwrap,
  type Wrapped,
  type WrappedArray,
  type WrappedObject,
  type WrappedResponse,
} from "forkspec";
import { typeOf } from "./same";

interface User {
  id: number;
  name: string;
  admin: boolean;
  role: "owner" | "guest";
  deletedAt: string | null;
  address?: { city: string };
  tags: string[];
  createdAt: Date;
  extra: unknown;
  greet(): string;
}
declare const user: Wrapped<User>;
declare const users: Wrapped<User[]>;
declare const response: Wrapped<Response>;

// Wrapped is deep, and distributes over unions.
typeOf(user).is<WrappedObject<User>>();
typeOf(users).is<WrappedArray<User>>();
typeOf(response).is<WrappedResponse>();
typeOf(user.id).is<Carrier<number>>();
typeOf(user.deletedAt).is<Carrier<string> | null>();
typeOf(user.role).is<Carrier<"owner"> | Carrier<"guest">>();
typeOf(user.address?.city).is<Carrier<string> | undefined>();
typeOf(user.tags[0]).is<Carrier<string>>();
typeOf(user.extra).is<Carrier<unknown>>();
typeOf(user.greet()).is<string>();
typeOf(user.createdAt.getTime()).is<number>();
typeOf(null as unknown as Wrapped<Carrier<number>>).is<Carrier<number>>();

// A carrier is not its value.
// @ts-expect-error it is never === its value
void (user.id === 1);
// @ts-expect-error the same for strings
void (user.name === "Ann");
// @ts-expect-error and booleans
void (user.admin === false);
// @ts-expect-error no arithmetic
void (user.id + 1);
// @ts-expect-error a view is read-only
user.id = users[0].id;
// @ts-expect-error an array too
users[0] = user;

// unwrap and transform
typeOf(user.unwrap()).is<User>();
typeOf(user.admin.unwrap()).is<boolean>();
typeOf(user.tags.unwrap()).is<string[]>();
typeOf(response.unwrap()).is<Response>();
typeOf(user.name.transform("length", (name) => name.length)).is<Carrier<number>>();
typeOf(user.role.transform("upper", (role) => role.toUpperCase())).is<Carrier<string>>();
typeOf(user.transform("tags", (raw) => raw.tags)).is<WrappedArray<string>>();
typeOf(users.transform("count", async (raw) => raw.length)).is<Promise<Carrier<number>>>();
declare const gift: Wrapped<{ unwrap: number; transform: string }>;
typeOf(gift.unwrap).is<Carrier<number>>();
typeOf(gift.transform).is<Carrier<string>>();
declare const row: Wrapped<Record<string, unknown>>;
typeOf(row.unwrap()).is<Record<string, unknown>>();
typeOf(row.anything).is<Carrier<unknown>>();
typeOf(null as unknown as Unwrap<Wrapped<User[]> | null>).is<User[] | null>();
typeOf(null as unknown as Unwrap<{ id: Carrier<number>; at: Date }>).is<{ id: number; at: Date }>();

// Arrays: raw length, iteration and callbacks; wrapped results.
typeOf(users.length).is<number>();
typeOf([...users]).is<User[]>();
typeOf(user.tags.join()).is<string>();
typeOf(users.find((item) => item.id === 1)).is<WrappedObject<User> | undefined>();
typeOf(users.findLast((item) => item.id === 1)).is<WrappedObject<User> | undefined>();
typeOf(users.at(-1)).is<WrappedObject<User> | undefined>();
typeOf(users.map((item) => item.id + 1)).is<WrappedArray<number>>();
typeOf(users.map(() => user.id)).is<WrappedArray<number>>();
typeOf(users.filter((item) => item.admin)).is<WrappedArray<User>>();
typeOf(users.map((item) => item.deletedAt).filter((at) => at !== null)).is<WrappedArray<string>>();
typeOf(users.slice(1)).is<WrappedArray<User>>();
declare const grid: Wrapped<number[][]>;
typeOf(grid.flat()).is<WrappedArray<number>>();
typeOf(users.flatMap((item) => item.tags)).is<WrappedArray<string>>();
typeOf(user.tags.concat(user.tags, ["a"], "b")).is<WrappedArray<string>>();
typeOf(user.tags.includes(user.name)).is<Carrier<boolean>>();
typeOf(user.tags.indexOf("a")).is<Carrier<number>>();
typeOf(user.tags.lastIndexOf("a")).is<Carrier<number>>();
typeOf(users.findIndex((item) => item.id === 1)).is<Carrier<number>>();
typeOf(users.findLastIndex((item) => item.id === 1)).is<Carrier<number>>();
typeOf(users.some((item) => item.id === 1)).is<Carrier<boolean>>();
typeOf(users.every((item) => item.id === 1)).is<Carrier<boolean>>();

// Responses
typeOf(response.status).is<Carrier<number>>();
typeOf(response.ok).is<Carrier<boolean>>();
typeOf(response.headers.get("a")).is<string | null>();
typeOf(await response.text()).is<Carrier<string>>();
typeOf(await response.clone().json<User[]>()).is<WrappedArray<User>>();
typeOf(await response.arrayBuffer()).is<ArrayBuffer>();
expect((await response.json()).any.path[0]).toBe(1);

// expect takes wrapped values, null and undefined.
typeOf(expect(user.id, "the id").not.toBe(user.id)).is<void>();
expect(user.deletedAt).toBeNull();
expect(user.address?.city).toBeUndefined();
expect(user.extra).toBeGreaterThan(user.id);
expect(user.extra).toMatch(user.name);
expect(users).toContainEqual(expect.objectContaining({ id: expect.any(Number) }));
expect(user.name).base64Decoded().not.toContain("a");
expect(field(user, "address", "city")).toBeUndefined();
expect(user satisfies Provenanced).toEqual({});
expect(() => user.greet()).not.toThrow();
typeOf(expect(response.text()).rejects.toThrow("a")).is<Promise<void>>();
expectRaw("how many", users.length).toBe(1);
// @ts-expect-error a plain number needs expectRaw
expect(users.length);
// @ts-expect-error so does a plain object
expect(user.unwrap());
// @ts-expect-error a promise has no value matchers
expect(response.text()).toBe("a");
// @ts-expect-error the message comes first
expectRaw(1);
// @ts-expect-error the result of field is only for expect
field(user, "id").unwrap();

// assert narrows.
const found = users.find((item) => item.admin);
assert(found);
typeOf(found.id).is<Carrier<number>>();
