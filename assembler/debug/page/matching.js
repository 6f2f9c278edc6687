// The pattern that finds a phrase however it is spelt. It follows the rules of matching.py, which explains them.

const BACKSLASHES = String.raw`\\{1,16}`;
const SPACE = String.raw`(?:\s|${BACKSLASHES}(?:[nrtf]|u00a0|u202[89f]))`;
const JSON_PUNCTUATION = new Set("{}[]:,");
const ALIKE = ["'\u2018\u2019", '"\u201c\u201d', "-\u2010\u2011\u2013"];
const NUMBER_START = String.raw`(?:(?<![0-9])(?<![0-9]\.)|(?<=\\u[0-9a-f]{4}))`;
const NUMBER_END = String.raw`(?![0-9]|\.[0-9]*[1-9])`;
const NO_THOUSANDS_BEFORE = "(?!(?<=[0-9],)[0-9]{3}(?![0-9]))";
const NO_THOUSANDS_AFTER = "(?!(?<![0-9]{4}),[0-9]{3}(?![0-9]))";

// The whole match is a group, so that splitting a text by the pattern keeps the matches.
function patternFor(typed, { wholeNumbers = true } = {}) {
  const phrase = typed.trim();
  const readings = [...new Set([phrase, unescaped(phrase).trim()])].filter(Boolean);
  let pattern = `(${[...readings.map(phrasePattern), asLiteral(phrase)].join("|")})`;
  if (wholeNumbers && /^[0-9]/.test(phrase)) pattern = NUMBER_START + NO_THOUSANDS_BEFORE + pattern;
  if (wholeNumbers && /[0-9]$/.test(phrase)) pattern = pattern + NUMBER_END + NO_THOUSANDS_AFTER;
  return new RegExp(pattern, "iu");
}

function unescaped(phrase) {
  return phrase.replace(/\\(?:u([0-9a-fA-F]{4})|[nrt]|(["'/\\]))/g, (_, code, literal) => (
    code ? String.fromCharCode(parseInt(code, 16)) : literal ?? " "
  ));
}

function phrasePattern(phrase) {
  const lower = phrase.normalize("NFC").replaceAll("İ", "i").toLowerCase().replaceAll("ß", "ss");
  const folded = lower.replace(/\\+(?=["'/])/g, "");
  let pattern = "";
  let previous = "";
  let spaced = false;
  for (const piece of folded.match(/\s+|\\+|ss|./gsu)) {
    if (!piece.trim()) {
      spaced = true;
      continue;
    }
    if (previous && (JSON_PUNCTUATION.has(previous) || JSON_PUNCTUATION.has(piece))) pattern += `${SPACE}*`;
    else if (spaced) pattern += `${SPACE}+`;
    pattern += piecePattern(piece);
    previous = piece;
    spaced = false;
  }
  return pattern;
}

function piecePattern(piece) {
  if (piece === "ss") return `(?:ss|ß|${asEscapes("ß")})`;
  if (piece === "i") return `(?:[iİ]|${asEscapes("İ")})`;
  if (/^[a-z0-9]$/.test(piece)) return piece;
  if (piece.startsWith("\\")) return BACKSLASHES;
  return `(?:${spellings(piece).join("|")})`;
}

function spellings(character) {
  const alike = ALIKE.find((group) => group.includes(character)) ?? character;
  const found = new Set();
  for (const form of [...alike].flatMap((each) => [each.normalize("NFC"), each.normalize("NFD")])) {
    found.add("\"'/".includes(form) ? `(?:${BACKSLASHES})?${asLiteral(form)}` : asLiteral(form));
    if (form !== form.toUpperCase() && !isAscii(form[0])) found.add(asEscapes(form.toUpperCase()));
    found.add(asEscapes(form));
  }
  return [...found];
}

const isAscii = (character) => character.charCodeAt(0) < 128;
const asLiteral = (text) => [...text].map((character) => `\\u{${character.codePointAt(0).toString(16)}}`).join("");

function asEscapes(text) {
  const escapes = text.split("").map((unit) => `${BACKSLASHES}u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  if (isAscii(text[0]) && text.length > 1) escapes[0] = asLiteral(text[0]);
  return escapes.join("");
}
