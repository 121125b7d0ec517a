//! The names of organisations and repositories, as GitHub compares them.

/// An organisation's name, in lower case, since GitHub ignores case. It is safe in a path.
pub fn organization(text: &str) -> Result<String, String> {
    checked(text, 1).ok_or_else(|| format!("{text:?} is not an organisation; give its name alone"))
}

/// The same for `owner/name`.
pub fn repository(text: &str) -> Result<String, String> {
    checked(text, 2).ok_or_else(|| format!("{text:?} is not a repository; write it as owner/name"))
}

fn checked(text: &str, parts: usize) -> Option<String> {
    let name = text.trim().to_lowercase();
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    (name.split('/').count() == parts && name.split('/').all(is_part)).then_some(name)
}
