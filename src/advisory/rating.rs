//! CVSS scores and severity labels.

use cvss::{v2, v3, v4};

use super::tables::Rating;
use crate::json::Text;

impl<'a> Rating<'a> {
    /// A vector with the source's own number, or else scored here. `None` if neither can be had.
    pub(super) fn of_vector(
        vector: Text<'a>,
        score: Option<f64>,
        provider: Option<Text<'a>>,
    ) -> Option<Self> {
        let version = match vector.trim().split('/').next()? {
            "CVSS:3.0" => "3.0",
            "CVSS:3.1" => "3.1",
            "CVSS:4.0" => "4.0",
            start if start == "CVSS:2.0" || start.trim_start_matches('(').starts_with("AV:") => "2.0",
            _ => return None,
        };
        Self::of_version(version, Some(vector), score, provider)
    }

    /// Like [`Self::of_vector`], for a source that names the CVSS version itself.
    pub(super) fn of_version(
        version: &'static str,
        vector: Option<Text<'a>>,
        score: Option<f64>,
        provider: Option<Text<'a>>,
    ) -> Option<Self> {
        let given = score.filter(|score| (0.0..=10.0).contains(score));
        let score = given.or_else(|| compute(version, vector.as_deref()?.trim()))?;
        let severity = match (version, score) {
            ("2.0", 7.0..) => "high",
            (_, 9.0..) => "critical",
            (_, 7.0..) => "high",
            (_, 4.0..) => "medium",
            ("2.0", _) | (_, 0.1..) => "low",
            _ => "none",
        };
        Some(Self {
            provider,
            cvss_version: Some(version),
            cvss_vector: vector,
            cvss_score: Some(score),
            severity,
        })
    }

    /// A source's own word. `None` for one that says nothing, such as `unknown`.
    pub(super) fn of_label(label: &str) -> Option<Self> {
        let severity = match label.trim().to_ascii_lowercase().as_str() {
            "critical" => "critical",
            "high" | "important" => "high",
            "medium" | "moderate" => "medium",
            "low" | "negligible" => "low",
            "none" => "none",
            _ => return None,
        };
        Some(Self { severity, ..Self::default() })
    }
}

/// An incomplete v2 or v3 vector parses and can score 0, so every base metric is required.
fn compute(version: &str, vector: &str) -> Option<f64> {
    let score = match version {
        "2.0" => {
            let v: v2::Vector =
                vector.trim_start_matches("CVSS:2.0/").trim_matches(['(', ')']).parse().ok()?;
            let _ = (v.av?, v.ac?, v.au?, v.c?, v.i?, v.a?);
            v.score().roundup().value()
        }
        "4.0" => vector.parse::<v4::Vector>().ok()?.score().value(),
        _ => {
            let v: v3::Vector = vector.parse().ok()?;
            let _ = (v.av?, v.ac?, v.pr?, v.ui?, v.s?, v.c?, v.i?, v.a?);
            v.base_score().value()
        }
    };
    Some((score * 10.0).round() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rated(vector: &str) -> Option<(f64, &'static str)> {
        Rating::of_vector(vector.into(), None, None)
            .and_then(|rating| Some((rating.cvss_score?, rating.severity)))
    }

    #[test]
    fn vectors_score_by_their_own_version() {
        assert_eq!(rated("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H"), Some((10.0, "critical")));
        assert_eq!(rated("CVSS:3.0/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"), Some((6.1, "medium")));
        assert_eq!(rated("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N"), Some((0.0, "none")));
        assert_eq!(
            rated("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N"),
            Some((9.3, "critical"))
        );
        assert_eq!(rated("AV:N/AC:L/Au:N/C:C/I:C/A:C"), Some((10.0, "high")));
        assert_eq!(rated("AV:N/AC:M/Au:N/C:N/I:P/A:N"), Some((4.3, "medium")));
        assert_eq!(rated("AV:N/AC:M/Au:N/C:P/I:P/A:P"), Some((6.8, "medium")));
        assert_eq!(rated("AV:L/AC:L/Au:N/C:P/I:N/A:N"), Some((2.1, "low")));
    }

    #[test]
    fn an_incomplete_vector_is_unscored_and_not_zero() {
        assert_eq!(rated("CVSS:3.1/AV:N/AC:L"), None);
        assert_eq!(rated("AV:N"), None);
        assert_eq!(rated("high"), None);
    }
}
