//! Keeps the secrets in URLs out of what is printed and stored. It goes by the text, since a password that holds `/`, `?` or
//! `#` makes a parser fail, or take the password for a port and a path.

const ENDS_HOST: [char; 4] = ['/', '\\', '?', '#'];

/// Splits what follows `://` into the login and the rest. Where it is in doubt, more is taken for the login.
fn split_login(rest: &str) -> Option<(&str, &str)> {
    let (login, rest) = rest.rsplit_once('@')?;
    let start = login.split(ENDS_HOST).next().unwrap_or_default();
    let may_hold_password = start.contains([':', '@']) && !start.starts_with('[');
    (start == login || may_hold_password).then_some((login, rest))
}

/// Refuses a URL that cannot be read, which would be taken for a path and repeated, and one of which a parser would take a
/// part of the password for the host. Other text passes.
pub fn check_pasted_url(text: &str) -> Result<(), String> {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    let Some((_, rest)) = text.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else { return Ok(()) };
    if split_login(rest).is_some_and(|(login, _)| login.contains(ENDS_HOST)) {
        return Err(
            "it is unclear where the URL's login ends; in a password write / ? # as %2F %3F %23, and in a path \
            write @ as %40"
                .into(),
        );
    }
    url::Url::parse(text).map(drop).map_err(|why| format!("the URL is not valid ({why})"))
}

/// A URL without its login and its query, which may hold a signature. Other text is returned as it is.
pub fn without_secrets(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    if scheme.trim_start().contains(char::is_whitespace) {
        return line_without_secrets(text);
    }
    let (login, rest) = split_login(rest).unwrap_or(("", rest));
    let place = rest.split(['?', '#']).next().unwrap_or_default();
    if login.contains('?') {
        // The @ may have been in the query, and then what follows it is secret too.
        format!("{scheme}://...")
    } else if rest[place.len()..].starts_with('?') {
        format!("{scheme}://{place}?...")
    } else {
        format!("{scheme}://{place}")
    }
}

/// Changes each word of a text that holds a URL. Quotes around the word stay.
fn map_urls(text: &str, change: impl Fn(&str) -> String) -> String {
    let mask = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| c.is_whitespace() || "'\"`".contains(c));
        if word.contains("://") { change(word) + &piece[word.len()..] } else { piece.into() }
    };
    text.split_inclusive(char::is_whitespace).map(mask).collect()
}

/// A line of a log, in which each URL is without its secrets.
pub fn line_without_secrets(line: &str) -> String {
    map_urls(line, without_secrets)
}

/// A message in which each URL that has a password is without its secrets. Others stay whole, as a libvirt URI must.
pub fn without_passwords(message: &str) -> String {
    let has_password = |url: &str| {
        url.split_once("://").and_then(|(_, rest)| split_login(rest)).is_some_and(|(login, _)| login.contains(':'))
    };
    map_urls(message, |url| if has_password(url) { without_secrets(url) } else { url.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_whatever_it_holds() {
        for password in
            ["hunter2", "hun/ter2", "12/hunter2", "/hunter2", "hun#ter2", "hun@ter2", "a@hun/ter2", "hun'ter2"]
        {
            let url = format!("https://ops:{password}@mirror/a.img");
            assert_eq!(without_secrets(&url), "https://mirror/a.img");
            assert_eq!(without_passwords(&format!("no '{url}' here")), "no 'https://mirror/a.img' here");
            assert_eq!(check_pasted_url(&url).is_err(), password.contains(['/', '#']), "{url}");
        }
        for url in ["https://ops:hun?ter2@mirror/a.img", "https://mirror:9000/a.img?by=a@b&sig=hunter2"] {
            assert_eq!(without_secrets(url), "https://...");
            assert!(check_pasted_url(url).is_err());
        }
    }

    #[test]
    fn a_url_that_cannot_be_read_is_refused_without_being_repeated() {
        for url in
            ["https://ops:hunter2@mirror:99999/a", "https://mirror:x/a?sig=hunter2", r"https://ops:12\hunter2@mirror/a"]
        {
            assert!(
                !check_pasted_url(url).unwrap_err().contains("hunter2") && !without_secrets(url).contains("hunter2"),
                "{url}"
            );
        }
    }

    #[test]
    fn what_is_no_secret_stays() {
        for text in ["https://mirror/a@b.img", "https://[::1]/a@b.img", "local:iso/a.iso", "ops@pve"] {
            assert_eq!(without_secrets(text), text);
            assert_eq!(check_pasted_url(text), Ok(()));
        }
        let note = "see https://wiki:8443/a@b?c for more";
        assert_eq!(check_pasted_url(note), Ok(()));
        assert_eq!(without_secrets("see https://wiki/a?c for more"), "see https://wiki/a?... for more");
        let message = "cannot reach qemu+ssh://ops@kvm1/system?socket=/run/s";
        assert_eq!(without_passwords(message), message);
    }

    #[test]
    fn a_url_in_a_log_keeps_neither_login_nor_query() {
        let line = "download of 'https://ops:hunter2@mirror/a.img?sig=1' by root@pam, from http://t0ken@mirror/b?";
        assert_eq!(
            line_without_secrets(line),
            "download of 'https://mirror/a.img?...' by root@pam, from http://mirror/b?..."
        );
    }
}
