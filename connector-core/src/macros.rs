//! Shorthands for what many public types repeat.

/// Builder methods, each of which makes one change to `self`, here called by the first name.
macro_rules! setters {
    ($it:ident; $($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) => $change:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self, $($argument: $type),*) -> Self {
            let mut $it = self;
            $change;
            $it
        }
    )*};
}

/// A `Display` or a `Debug` that is one expression.
macro_rules! prints {
    ($trait:ident, $type:ty, |$it:ident, $f:ident| $body:expr) => {
        impl std::fmt::$trait for $type {
            fn fmt(&self, $f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let $it = self;
                $body
            }
        }
    };
}

/// A `Debug` that shows only these fields, since the others may hold a secret or be about a person.
macro_rules! debug_only {
    ($type:ident { $($field:ident),* }) => {
        prints!(Debug, $type, |_it, f| {
            f.debug_struct(stringify!($type))$(.field(stringify!($field), &_it.$field))*.finish_non_exhaustive()
        });
    };
}

/// The names of an enum's values as users type and see them, with `as_str` and `Display`.
macro_rules! names {
    ($type:ident { $($variant:ident = $text:literal),* }) => {
        impl $type {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that users type and see.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        prints!(Display, $type, |it, f| f.pad(it.as_str()));
    };
}

/// The JSON Schema of a type that reads itself. An `inline` one is written out wherever it is used.
macro_rules! schema {
    ($type:ty, inline: $inline:literal, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                $inline
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
