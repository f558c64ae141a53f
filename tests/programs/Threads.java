// Keeps two threads busy, then asks for the CPUs and starts a child.
class Threads {
    public static void main(String[] arguments) throws Exception {
        Runnable spin = () -> {
            for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {}
        };
        Thread other = new Thread(spin);
        other.start();
        spin.run();
        other.join();
        System.out.println(Runtime.getRuntime().availableProcessors());
        new ProcessBuilder("nproc").inheritIO().start().waitFor();
    }
}
