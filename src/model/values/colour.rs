use std::str::FromStr;

use crate::model::escaped;

/// The colour of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// Of the terminal's 256.
    Numbered(u8),
    Rgb(u8, u8, u8),
}

const NAMES: [(&str, u8); 13] = [
    ("black", 0),
    ("red", 1),
    ("green", 2),
    ("yellow", 3),
    ("blue", 4),
    ("magenta", 5),
    ("cyan", 6),
    ("white", 7),
    ("grey", 8),
    ("gray", 8),
    ("purple", 93),
    ("orange", 208),
    ("pink", 218),
];

impl FromStr for Colour {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.to_lowercase().replace([' ', '\t', '-', '_'], "");
        let named = |name: &str| NAMES.iter().find(|(known, _)| *known == name).map(|(_, number)| *number);
        let light = word.strip_prefix("light").or(word.strip_prefix("bright")).and_then(named).filter(|it| *it < 8);
        let number = named(&word).or(light.map(|number| number + 8)).or(text.trim().parse().ok());
        match (number, word.strip_prefix('#').and_then(|digits| hex::decode(digits).ok()).as_deref()) {
            (Some(number), _) => Ok(Self::Numbered(number)),
            (_, Some(&[red, green, blue])) => Ok(Self::Rgb(red, green, blue)),
            _ => Err(format!("'{}' is not a colour, such as red, light-red, 208 or #ff8700", escaped(text))),
        }
    }
}

impl Colour {
    /// Whether black reads better on it than white.
    pub fn is_light(self) -> bool {
        let (red, green, blue) = match self {
            Self::Numbered(number @ ..16) => return ![0, 1, 4, 5, 8, 9, 12].contains(&number),
            Self::Numbered(number @ 232..) => return number >= 244,
            Self::Numbered(number) => ((number - 16) / 36 * 51, (number - 16) / 6 % 6 * 51, (number - 16) % 6 * 51),
            Self::Rgb(red, green, blue) => (red, green, blue),
        };
        3 * u32::from(red) + 6 * u32::from(green) + u32::from(blue) > 1280
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_read_as_people_write_it() {
        let read = [" Red", "Light Red", "bright_red", "208", "#FF8700"].map(|text| text.parse::<Colour>().unwrap());
        assert_eq!(read[..4], [1, 9, 9, 208].map(Colour::Numbered));
        assert_eq!((read[4], read[4].is_light(), read[0].is_light()), (Colour::Rgb(255, 135, 0), true, false));
        ["", "redd", "256", "-1", "#f00"].iter().for_each(|text| assert!(text.parse::<Colour>().is_err(), "{text}"));
    }
}
