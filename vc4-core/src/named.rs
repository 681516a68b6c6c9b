//! Enums whose variants have a name in the IR's text and, if they are stored, a tag in the binary.

/// Declares a fieldless enum with `ALL`, `name` and `from_name`. With a tag after each name, it has
/// `from_tag` too. A tag keeps its meaning for good, since old binaries hold it.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident = $text:literal => $tag:literal,)*
    }) => {
        $crate::named::named_enum!(@ $(#[$meta])* $name { $($(#[$doc])* $variant [= $tag] $text,)* });

        impl $name {
            pub fn from_tag(tag: u16) -> Option<Self> {
                match tag { $($tag => Some(Self::$variant),)* _ => None }
            }
        }
    };
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident = $text:literal,)*
    }) => {
        $crate::named::named_enum!(@ $(#[$meta])* $name { $($(#[$doc])* $variant [] $text,)* });
    };
    (@ $(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident [$($tag:tt)*] $text:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant $($tag)*,)* }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

pub(crate) use named_enum;
