//! Random text with the length and word frequency distributions of prompts and replies.

use std::fmt::Write;

use fastrand::Rng;

/// The most frequent words, in descending order of frequency. Rarer words consist of [`SYLLABLES`].
const COMMON_WORDS: &str = include_str!("words.txt");
const SYLLABLES: [&str; 16] = [
    "ba", "cor", "di", "fen", "ga", "hul", "ki", "lor", "mu", "nat", "po", "ril", "su", "tem",
    "vo", "zan",
];
const CHINESE_WORDS: [&str; 6] = ["修复", "登录", "页面", "配置", "测试", "错误"];
const VOCABULARY_SIZE: f64 = 1e6;

/// A seeded generator of prompts and replies.
pub struct TextGenerator {
    /// The source of all randomness in a generated history.
    pub rng: Rng,
    common_words: Vec<&'static str>,
}

impl TextGenerator {
    /// Creates a generator whose output depends only on `seed`.
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), common_words: COMMON_WORDS.split_whitespace().collect() }
    }

    /// Generates a prompt. The median is 12 words, and a few prompts have thousands.
    pub fn generate_prompt(&mut self) -> String {
        self.generate_text(12.0, 1.5)
    }

    /// Generates a reply. The median is 150 words.
    pub fn generate_reply(&mut self) -> String {
        self.generate_text(150.0, 0.9)
    }

    /// Samples a rank below `rank_count` from a Zipf distribution.
    pub(crate) fn sample_zipf(&mut self, rank_count: f64) -> usize {
        rank_count.powf(self.rng.f64()) as usize - 1
    }

    /// The word count is log-normal, and `sigma` is the standard deviation of its logarithm.
    fn generate_text(&mut self, median_word_count: f64, sigma: f64) -> String {
        let normal_sample = (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
        let word_count = (median_word_count * (sigma * normal_sample).exp()).ceil() as usize;
        let mut text = String::new();
        for _ in 0..word_count {
            self.push_word(&mut text);
            match self.rng.u16(..1000) {
                0 => (0..3)
                    .for_each(|_| text += CHINESE_WORDS[self.rng.usize(..CHINESE_WORDS.len())]),
                1..4 => write!(text, " {:07x}", self.rng.u32(..1 << 28))
                    .expect("writing to a String cannot fail"),
                _ => {}
            }
            text += match self.rng.u8(..100) {
                0..4 => "_",
                4..6 => "/",
                6..11 => ", ",
                11..16 => ". ",
                16..19 => ".\n",
                _ => " ",
            };
        }
        text
    }

    fn push_word(&mut self, text: &mut String) {
        // A few hundred words account for most tokens of real text.
        let is_common = self.rng.u8(..10) < 7;
        let rank_count = if is_common { self.common_words.len() as f64 } else { VOCABULARY_SIZE };
        let mut rank = self.sample_zipf(rank_count);
        if let Some(word) = self.common_words.get(rank) {
            return text.push_str(word);
        }
        while rank > 0 {
            text.push_str(SYLLABLES[rank % SYLLABLES.len()]);
            rank /= SYLLABLES.len();
        }
    }
}
