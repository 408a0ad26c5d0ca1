//! Cutting a person out of a reject that holds others too, who must still be delivered.

use bytes::Bytes;

use super::Person;
use crate::encoding::without_bom;
use crate::json::Node;

impl Person {
    /// The reject less the person's items or lines. `None` if nobody else is in it, or they cannot be told apart.
    pub(crate) fn cut_from(&self, reject: &[u8]) -> Option<Bytes> {
        let text = str::from_utf8(reject).ok().map(without_bom);
        let rest = match text.map(Node::parse) {
            Some(Ok(mut tree)) => self.cut_items(&mut tree).then(|| String::from(tree.to_json()).into_bytes())?,
            _ => self.cut_lines(reject)?,
        };
        (!self.is_in(&rest)).then(|| rest.into())
    }

    /// Only lists that are most of their envelope hold records. A smaller one is a part of one record.
    fn cut_items(&self, node: &mut Node<'_>) -> bool {
        let size = |node: &Node<'_>| node.to_json().as_str().len();
        let whole = size(node);
        match node {
            Node::List(items) => {
                items.retain(|item| !self.is_in(item.to_json().as_str().as_bytes()));
                items.iter().any(|item| matches!(item, Node::Object(_)))
            }
            Node::Object(members) => {
                let holds_records =
                    |value: &&mut Node<'_>| matches!(value, Node::List(_)) || size(value) * 4 >= whole * 3;
                let lists = Vec::from_iter(members.iter_mut().map(|(_, value)| value).filter(holds_records));
                if lists.iter().map(|list| size(list)).sum::<usize>() * 4 < whole * 3 {
                    return false;
                }
                let mut has_others = false;
                for list in lists {
                    has_others |= self.cut_items(list);
                }
                has_others
            }
            _ => false,
        }
    }

    /// For a table or JSON lines in which each line stands alone.
    fn cut_lines(&self, text: &[u8]) -> Option<Vec<u8>> {
        let lines = Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n'));
        let filled = || lines.iter().map(|line| line.trim_ascii()).filter(|line| !line.is_empty());
        let is_row = |line: &[u8]| {
            let count = |wanted: &[u8]| line.iter().filter(|byte| wanted.contains(byte)).count();
            count(b"\"") % 2 == 0 && count(b"\0") == 0 && count(b",;\t|") > 0 && !b"<[{".contains(&line[0])
        };
        let header: &[u8] = match filled().all(|line| line.starts_with(b"{") && line.ends_with(b"}")) {
            true => &[],
            false => filled().all(is_row).then(|| lines[0])?,
        };
        let rows = lines[usize::from(!header.is_empty())..].iter().copied();
        let others = Vec::from_iter(rows.filter(|row| !self.is_in(&[header, row].concat()))).concat();
        (!others.trim_ascii().is_empty()).then(|| [header, &others].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(reject: &str) -> Option<String> {
        Person::new("007", [""; 0]).cut_from(reject.as_bytes()).map(|rest| String::from_utf8(rest.into()).unwrap())
    }

    #[test]
    fn the_others_of_a_list_or_a_table_stay() {
        for (reject, rest) in [
            (
                r#"{"rows":[{"id":"007","name":"x"},{"id":"1007","fee":1.50}]}"#,
                r#"{"rows":[{"id":"1007","fee":1.50}]}"#,
            ),
            (
                r#"{"a":[{"id":"007","name":"Somebody Or Other"}],"b":[{"id":"1007"}]}"#,
                r#"{"a":[],"b":[{"id":"1007"}]}"#,
            ),
            ("id;name\r\n007;x\r\n1007;y", "id;name\r\n1007;y"),
            ("{\"id\":\"007\"}\n{\"id\":\"1007\"}\n", "{\"id\":\"1007\"}\n"),
        ] {
            assert_eq!(cut(reject).as_deref(), Some(rest));
        }
    }

    #[test]
    fn nothing_stays_where_details_could_lie_outside_what_is_cut() {
        for reject in [
            r#"{"name":"Somebody Or Other","ids":[{"value":"007"},{"value":"b"}]}"#,
            "id,name\n007,\"first line,\nsecond, line\"\n1007,y",
            "[{\n\"id\": \"007\",\n\"name\": \"x\",\n",
            "id,name\n007,x",
        ] {
            assert_eq!(cut(reject), None, "{reject}");
        }
    }
}
