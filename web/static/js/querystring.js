// Query strings. URLSearchParams would spoil a folder's name that is not UTF-8, in which each stray
// byte is a lone surrogate from U+DC80 on.

const STRAY = /([\udc80-\udcff])/u;
const ESCAPED_LETTER = /%[0-7].|%[cd].%[89ab].|%e.(?:%[89ab].){2}|%f.(?:%[89ab].){3}|%../gi;

export function encode(values) {
  return Object.entries(values)
    .filter(([, value]) => value != null && value !== false && String(value) !== "")
    .map(([name, value]) => `${name}=${escape(String(value))}`)
    .join("&");
}

export function decode(text) {
  const pairs = text
    .replace(/^\?/, "")
    .split("&")
    .map((pair) => pair.split(/=(.*)/));
  return Object.fromEntries(
    pairs.filter(([, value]) => value).map(([name, value]) => [name, unescape(value)]),
  );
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
