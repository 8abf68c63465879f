// Query strings. URLSearchParams would spoil a folder's name that is not UTF-8, in which each stray
// byte is a lone surrogate from U+DC80 on.

const STRAY = /([\udc80-\udcff])/u;
const ESCAPED_LETTER = /%[0-7].|%[cd].%[89ab].|%e.(?:%[89ab].){2}|%f.(?:%[89ab].){3}|%../gi;
const REPEATED = ["text", "without", "where"]; // always lists; other lists are joined by commas

export function encode(values) {
  return Object.entries(values)
    .flatMap(([name, value]) =>
      (REPEATED.includes(name) ? (value ?? []) : [value]).map((each) => [name, each]),
    )
    .filter(([, value]) => value != null && value !== false && String(value) !== "")
    .map(([name, value]) => `${name}=${escape(String(value))}`)
    .join("&");
}

export function decode(text) {
  const values = {};
  for (const pair of text.replace(/^\?/, "").split("&")) {
    const [name, value] = pair.split(/=(.*)/);
    if (!value) continue;
    if (REPEATED.includes(name)) (values[name] ??= []).push(unescape(value));
    else values[name] = unescape(value);
  }
  return values;
}

function escape(text) {
  return text
    .split(STRAY)
    .map((piece, place) =>
      place % 2
        ? `%${(piece.charCodeAt(0) - 0xdc00).toString(16)}`
        : encodeURIComponent(piece.toWellFormed()),
    )
    .join("")
    .replace(/%2C|%2F|%3A/g, decodeURIComponent);
}

function unescape(text) {
  return text.replaceAll("+", " ").replace(ESCAPED_LETTER, (escaped) => {
    try {
      return decodeURIComponent(escaped);
    } catch {
      return escaped.replace(/%([89a-f][0-9a-f])/gi, (_, byte) =>
        String.fromCharCode(0xdc00 + parseInt(byte, 16)),
      );
    }
  });
}
