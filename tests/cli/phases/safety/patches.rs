//! `gov diff` of what is not plain UTF-8 text.

use super::*;

#[test]
fn latin_1_and_binary_files_apply_and_what_cannot_is_named() {
    for format in ["sha1", "sha256"] {
        let sandbox = Sandbox::new();
        shell(
            &sandbox,
            &format!(
                r"git init -q --object-format={format}; printf 'caf\351\n' > latin; echo x > private
                printf 'a\0b' | tee changed gone > /dev/null"
            ),
        );
        phase(
            &sandbox,
            r"printf 'th\351\n' >> latin; seq 999 | tr '\n' '\0' | tee changed made > /dev/null; rm gone
            chmod 600 private; mkdir empty; git init -q nested; echo x > nested/x",
        );
        let sums = || shell(&sandbox, "cksum latin changed made nested/x; ls gone 2>&1 || true");
        let after = sums();
        let named = shell(&sandbox, "gov diff 2>&1 > ../patch");
        let missing = "empty (an empty folder), private (mode 600), nested/.git (git's own data)\n";
        assert!(named.contains(&format!("a patch cannot carry: {missing}")), "{named}");
        revert(&sandbox);
        let before = files(&sandbox);
        shell(&sandbox, "git apply ../patch");
        assert_eq!(sums(), after);
        shell(&sandbox, "git apply -R ../patch");
        assert_eq!(files(&sandbox), before);
    }
}
