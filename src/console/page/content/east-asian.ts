import { Tokenizer, type TokenizerObject } from 'marked';

const EAST_ASIAN = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\uff01-\uff65]/u;
const BOLD = /^\*\*(?!\s)([^*`\n]+)(?<!\s)\*\*(?!\*)/;
const BARE_URL = /^https?:\/\/[^\s、。，！？：；（）「」『』【】]+/;

/** Markdown finds the ends of bold text and of an address by spaces, which Japanese and Chinese do not have. */
export const eastAsianRules: TokenizerObject = {
  emStrong(source, _masked, before = '') {
    const [raw, text] = BOLD.exec(source) ?? [];
    if (!raw || !text || !EAST_ASIAN.test(before + source.slice(0, raw.length + 1))) return false;
    return { type: 'strong', raw, text, tokens: this.lexer.inlineTokens(text) };
  },
  url(source) {
    const [address] = BARE_URL.exec(source) ?? [];
    return address ? Tokenizer.prototype.url.call(this, address) : false;
  },
};
