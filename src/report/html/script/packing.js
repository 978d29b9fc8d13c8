// Reads the encoding that packing.rs describes.

const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
const DIGIT_VALUES = new Uint8Array(128);
[...DIGITS].forEach((digit, value) => (DIGIT_VALUES[digit.charCodeAt(0)] = value));

class Reader {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  number() {
    for (let value = 0, scale = 1; ; scale *= 32) {
      const digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];
      value += (digit % 32) * scale;
      if (!(digit >= 32)) return value;
    }
  }

  signed() {
    const value = this.number();
    return value % 2 ? (1 - value) / 2 : value / 2;
  }

  /** An index, or -1 for none. */
  optional() {
    return this.number() - 1;
  }

  /** `item` reads one item, and is given its position. */
  list(item) {
    return Array.from({ length: this.number() }, (_, position) => item(position));
  }
}
