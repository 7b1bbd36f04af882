package checkout

import "testing"

func TestEverySpellingOfAURLIsOneRepository(t *testing.T) {
	dir := t.TempDir()

	repositories := [][]string{
		{
			"https://example.com/org/repo", "https://bot:token@Example.com/org/repo.git/", "git@example.com:org/repo.git",
			"ssh://git@example.com:2222/org/Repo", "example.com/org/repo", "ssh://git@ssh.example.com:443/org/repo.git",
		},
		{"https://example.com/org/repo-two"},
		{"https://example.org/org/repo"},
		{"https://org@dev.example.com/org/project/_git/repo", "git@ssh.dev.example.com:v3/org/project/repo"},
		{"https://example.com/scm/project/repo.git", "ssh://git@example.com:7999/project/repo.git"},
		{"https://example.com/scm-tools/repo"},
		{"https://example.com/-tools/repo"},
		{dir, "file://" + dir, "file://" + dir + "/.git", dir + "/"},
	}

	seen := map[string]bool{}

	for _, spellings := range repositories {
		want := identify(spellings[0])
		if seen[want] {
			t.Errorf("%s is taken for another repository", spellings[0])
		}

		seen[want] = true

		for _, url := range spellings {
			if got := identify(url); got != want {
				t.Errorf("%s is %s, not %s", url, got, want)
			}
		}
	}
}
