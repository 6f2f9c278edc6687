// How text is searched. It follows the rules of matching.py, which explains them.

const MAX_DEPTH = 3;
const ESCAPE = /\\(?:u([0-9a-fA-F]{4})|[nrtf]|(["'/\\]))|\n >/g;
const UNSEEN = /[\u00ad\u200b-\u200f\u202a-\u202e\u2066-\u2069]/g;
const SPACES = /[\s"'`\u2018\u2019\u201c\u201d⏎→…]+/g;
const NEEDLESS_SPACE = / (?:(?![\p{L}\p{N}_])|(?<![\p{L}\p{N}_.] ))/gu;
const LIST_COMMA = "\n";
const NUMBER_LIST = /\[[0-9.,-]+/g;
const NUMBER_STARTS_SOONER = /(?<=[0-9]\.?)[0-9]|(?<=[0-9],)[0-9]{3}(?![0-9])/y;
const NUMBER_GOES_ON = /(?<=[0-9])(?:[0-9]|\.[0-9]*[1-9]|(?<![0-9]{4}),[0-9]{3}(?![0-9]))/y;

class Normalised {
  constructor(text) {
    this.text = text;
    this.withLists = [normaliseWithLists(text)];
    for (let rest = text; this.withLists.length <= MAX_DEPTH && rest.search(ESCAPE) >= 0;) {
      rest = unescaped(rest);
      this.withLists.push(normaliseWithLists(rest));
    }
    this.readings = this.withLists.map((reading) => reading.replaceAll(LIST_COMMA, ","));
    this.isBlank = !this.readings.some(Boolean);
  }

  holds(phrase, wholeNumbers = true) {
    return this.firstMatch(phrase, wholeNumbers) !== null;
  }

  span(phrase, wholeNumbers = true) {
    const match = this.firstMatch(phrase, wholeNumbers);
    if (!match) return null;
    let start = this.originalOffset(match.start, match.depth);
    const end = this.originalOffset(match.end, match.depth);
    while (start < end && !normalise(this.text[start])) start += 1;
    return [start, end];
  }

  firstMatch(phrase, wholeNumbers) {
    for (const [depth, reading] of this.readings.entries()) {
      for (const wanted of phrase.readings.filter(Boolean)) {
        for (let start = reading.indexOf(wanted); start >= 0; start = reading.indexOf(wanted, start + 1)) {
          const end = start + wanted.length;
          if (!(wholeNumbers && splitsNumber(this.withLists[depth], start, end))) return { depth, start, end };
        }
      }
    }
    return null;
  }

  originalOffset(offset, depth) {
    const wanted = this.readings[depth].slice(0, offset).trimEnd();
    const isEnough = (length) => {
      let start = this.text.slice(0, length);
      for (let level = 0; level < depth; level += 1) start = unescaped(start);
      return normalise(start).startsWith(wanted);
    };
    let low = 0;
    let high = offset + 1;
    while (high < this.text.length && !isEnough(high)) high *= 2;
    high = Math.min(high, this.text.length);
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (isEnough(middle)) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

function splitsNumber(text, start, end) {
  return matchesAt(NUMBER_STARTS_SOONER, text, start) || matchesAt(NUMBER_GOES_ON, text, end);
}

function normalise(text) {
  return normaliseWithLists(text).replaceAll(LIST_COMMA, ",");
}

function normaliseWithLists(text) {
  const lower = text.normalize("NFC").replaceAll("İ", "i").toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ");
  const alike = lower.replace(/[\u2010\u2011\u2013]/g, "-").replaceAll("=", ":").replaceAll("{", "(").replaceAll("}", ")");
  const spaced = alike.replace(UNSEEN, "").replace(SPACES, " ").trim().replaceAll(", ", LIST_COMMA);
  return spaced.replace(NEEDLESS_SPACE, "").replace(NUMBER_LIST, (numbers) => numbers.replaceAll(",", LIST_COMMA));
}

function unescaped(text) {
  return text.replace(ESCAPE, (_, code, literal) => (code ? String.fromCharCode(parseInt(code, 16)) : literal ?? " "));
}

function matchesAt(pattern, text, offset) {
  pattern.lastIndex = offset;
  return pattern.test(text);
}
