/** The links in a mail message. */

const ENTITIES: Readonly<Record<string, string>> = { amp: "&", quot: '"', apos: "'", lt: "<", gt: ">" };
const CLOSERS: Readonly<Record<string, string>> = { ")": "(", "]": "[" };

/** Those of the HTML part, then those that only the text part has. */
export function findLinks(html: string, text: string): string[] {
  const links: string[] = [];
  const element = (anchor: HTMLRewriterTypes.Element): void => {
    const target = decodeEntities(anchor.getAttribute("href") ?? "").trim();
    if (target !== "" && !target.startsWith("#")) links.push(target);
  };
  new HTMLRewriter().on("a[href], area[href]", { element }).transform(html);
  // The split is for Markdown's [address](address).
  for (const [link] of text.replaceAll("](", "] (").matchAll(/\bhttps?:\/\/[^\s<>"]+/gi)) {
    links.push(withoutPunctuation(link));
  }
  return [...new Set(links)];
}

export function decodeEntities(text: string): string {
  return text.replace(
    /&(?:#(\d{1,7})|#x([\da-f]{1,6})|(amp|quot|apos|lt|gt));/gi,
    (all, decimal, hex, name) => {
      if (name) return ENTITIES[name.toLowerCase()] ?? all;
      const code = decimal ? Number(decimal) : Number.parseInt(hex, 16);
      return code <= 0x10ffff ? String.fromCodePoint(code) : all;
    },
  );
}

/** A closing bracket stays if the link opened it. */
function withoutPunctuation(link: string): string {
  for (let rest = link; ; rest = rest.slice(0, -1)) {
    const last = rest.at(-1) ?? "";
    const opener = CLOSERS[last];
    const stray = opener ? rest.split(last).length > rest.split(opener).length : /[.,;:!?'*]/.test(last);
    if (!stray) return rest;
  }
}
